---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml
  vars:
    _azure_rdma_retire: [health]

- name: Install, configure and verify the RDMA stack
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Run the role
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.rdma_driver
        rolespec_validate: false
