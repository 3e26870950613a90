---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml
  vars:
    _azure_rdma_retire: [health]

- name: Report on RDMA health
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Check the nodes and compare them
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.rdma_health
        rolespec_validate: false
