---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Take back what the collection put on the nodes
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Uninstall
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.uninstall
        rolespec_validate: false
