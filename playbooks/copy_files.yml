---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Copy files to the selected machines
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Copy files to the selected machines
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.maintenance
        tasks_from: copy_files
        rolespec_validate: false
