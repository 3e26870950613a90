---
- name: Check the settings and observe
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    rolespec_validate: false

- name: Deploy the runtime
  ansible.builtin.import_tasks: apply.yml

- name: Fail for hosts that did not answer
  hpcops.azure_rdma._require_answers:
  run_once: true
