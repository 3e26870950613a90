---
- name: Build the cluster model
  hpcops.azure_rdma._plan_cluster:
  register: _cluster_config_plan
  run_once: true

- name: Bring the nodes into line with it
  ansible.builtin.include_tasks: publish.yml
  when: _cluster_config_plan.pending

- name: Keep Slurm's topology up to date
  ansible.builtin.include_tasks: slurm_topology.yml
  when: _cluster_config_plan.slurm_topology is defined
