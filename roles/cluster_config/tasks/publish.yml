---
- name: Observe a few hosts outside the limit
  ansible.builtin.include_tasks: inquire.yml
  when: _cluster_config_plan.inquiry is defined

- name: Observe everyone outside the limit, whom the change has to reach
  ansible.builtin.include_tasks: inquire.yml
  when: _cluster_config_plan.inquiry is defined

- name: Write the lists, names and trust
  hpcops.azure_rdma.cluster_files:
    force: true
    cluster: "{{ _cluster_config_plan.model }}"
    verdicts: "{{ _cluster_config_plan.verdicts }}"
    reinstalled: "{{ _cluster_config_plan.reinstalled }}"
  when: inventory_hostname in _cluster_config_plan.stale
  register: _cluster_config_step
  become: true

- name: Refresh the lists, names and trust outside the limit
  hpcops.azure_rdma.cluster_files:
    force: true
    cluster: "{{ _cluster_config_plan.model }}"
    verdicts: "{{ _cluster_config_plan.verdicts }}"
    reinstalled: "{{ _cluster_config_plan.reinstalled }}"
  delegate_to: "{{ item }}"
  loop: "{{ _cluster_config_plan.outside }}"
  run_once: true
  become: true
