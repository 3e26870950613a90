---
- name: Check the settings and observe
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    rolespec_validate: false
  vars:
    _azure_rdma_retire: [validation]

- name: Validate
  ansible.builtin.import_tasks: run.yml
