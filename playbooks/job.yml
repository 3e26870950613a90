---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Run a job or write its manifest
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Run a job or write its manifest
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.job
        rolespec_validate: false
