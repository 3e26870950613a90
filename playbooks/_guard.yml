---
# A play whose pattern matches nothing exits 0. This one always has a host, with or without --limit.
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tags: always
  tasks:
    - name: Check the selection and the settings
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.azure_rdma
        tasks_from: begin
