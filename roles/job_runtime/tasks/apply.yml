---
- name: Render the cluster's files, which jobs depend on
  ansible.builtin.include_role:
    name: hpcops.azure_rdma.cluster_config
    tasks_from: apply
  when: not _job_runtime_after_cluster | default(false)

- name: Work out what the nodes lack
  hpcops.azure_rdma._plan_runtime:
  register: _job_runtime_plan
  run_once: true

- name: Provide it
  ansible.builtin.include_tasks: provide.yml
  when: _job_runtime_plan.needs | length > 0

- name: Deploy the job tools
  ansible.builtin.import_tasks: tools.yml
