---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Run a command on the selected machines
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Run a command on the selected machines
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.maintenance
        tasks_from: run_command
        rolespec_validate: false
