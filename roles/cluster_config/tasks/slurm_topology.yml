---
- name: Put the switches into Slurm's topology.conf
  hpcops.azure_rdma._slurm_topology:
    path: "{{ _cluster_config_plan.slurm_topology.paths[inventory_hostname] }}"
    lines: "{{ _cluster_config_plan.slurm_topology.lines }}"
  when: inventory_hostname in _cluster_config_plan.slurm_topology.paths
  register: _cluster_config_step
  become: true
