---
- name: Run everything
  ansible.builtin.import_playbook: hpcops.azure_rdma.site
