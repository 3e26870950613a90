---
- name: Run the command
  ansible.builtin.import_tasks: maintain.yml
  vars:
    _maintenance_operation: run_command
