---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Deploy the job runtime
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Deploy the job runtime
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.job_runtime
        rolespec_validate: false
