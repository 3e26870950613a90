---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Render the cluster's files
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Render the cluster's files
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.cluster_config
        rolespec_validate: false
