---
- name: Check the settings and observe in full
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    rolespec_validate: false
  vars:
    _azure_rdma_fact_options:
      full: true
