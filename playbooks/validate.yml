---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml
  vars:
    _azure_rdma_retire: [validation]

- name: Validate the cluster
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Validate the cluster
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.mpi_benchmark
        rolespec_validate: false
