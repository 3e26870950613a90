---
- name: Observe the nodes
  hpcops.azure_rdma._observe:
    options: "{{ _azure_rdma_fact_options | default({}) }}"
  register: _azure_rdma_node
  become: true
