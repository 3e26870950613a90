---
# For a play that changes nodes before it renders the cluster's files. The nodes must have been observed.
- name: See whether machines may be leaving
  hpcops.azure_rdma._check_members:
  register: _cluster_config_check
  run_once: true

- name: Look at who would leave
  ansible.builtin.include_tasks: departures.yml
  when: _cluster_config_check.inquiry is defined
