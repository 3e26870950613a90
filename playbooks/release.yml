---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Put nodes back in service
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Put nodes back in service
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.mpi_benchmark
        tasks_from: by_hand
        rolespec_validate: false
      vars:
        _mpi_benchmark_order: release
