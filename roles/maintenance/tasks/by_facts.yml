---
- name: Observe
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: observe
    rolespec_validate: false

- name: Choose among the observed machines
  hpcops.azure_rdma._choose_machines:
    operation: "{{ _maintenance_operation }}"
    observed: true
  register: _maintenance_choice
  run_once: true
  become: true
