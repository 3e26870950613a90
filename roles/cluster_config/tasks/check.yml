---
# For a play that changes nodes before it renders the cluster's files. The nodes must have been observed.
- name: Refuse if machines would leave by mistake
  hpcops.azure_rdma._check_members:
  register: _cluster_config_check
  run_once: true

- name: Ask outside the limit, where the selected nodes are new
  ansible.builtin.include_tasks: departures.yml
  when: _cluster_config_check.inquiry is defined
