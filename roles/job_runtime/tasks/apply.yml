---
- name: Work out what the nodes lack
  hpcops.azure_rdma._plan_runtime:
  register: _job_runtime_plan
  run_once: true

- name: Provide it
  ansible.builtin.include_tasks: provide.yml
  when: _job_runtime_plan.needs | length > 0

- name: Deploy the job tools
  ansible.builtin.import_tasks: tools.yml
