---
- name: Copy the files
  ansible.builtin.import_tasks: maintain.yml
  vars:
    _maintenance_operation: copy_files
