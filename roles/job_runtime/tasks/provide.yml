---
- name: Provide what this node lacks
  when: inventory_hostname in _job_runtime_plan.needs
  become: true
  vars:
    _job_runtime_needs: "{{ _job_runtime_plan.needs[inventory_hostname] }}"
  block:
    - name: Install system packages
      ansible.builtin.include_role:
        name: hpcops.azure_rdma.rdma_driver
        tasks_from: packages
      vars:
        _rdma_driver_packages: "{{ _job_runtime_needs.packages }}"
      when: _job_runtime_needs.packages | length > 0

    - name: Install Intel MPI
      hpcops.azure_rdma.intel_mpi:
        source: "{{ _job_runtime_plan.source }}"
      when: _job_runtime_needs.intel_mpi

    - name: Create the job accounts
      ansible.builtin.user:
        name: "{{ item[0] }}"
        uid: "{{ item[1] }}"
        comment: MPI jobs
        shell: /bin/bash
        # No password matches it, yet sshd does not take the account for locked.
        password: "*"
        # Made by the next task, which copes with nodes that share it.
        create_home: false
      loop: "{{ _job_runtime_plan.needs[inventory_hostname].accounts | default([]) }}"

    - name: Give them a home folder and this node's key
      hpcops.azure_rdma._job_keys:
        users: "{{ _job_runtime_needs.unequipped }}"
      when: _job_runtime_needs.unequipped | length > 0

- name: Observe the result
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: observe

- name: Hand out the new keys and the MPI's place
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.cluster_config
    tasks_from: apply
