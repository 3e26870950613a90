---
- name: Write the job environment and rdma-run
  hpcops.azure_rdma._job_tools:
    mpi: "{{ _job_runtime_plan.mpi }}"
  register: _job_runtime_step
  become: true
