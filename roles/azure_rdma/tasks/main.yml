---
- name: Check the settings
  ansible.builtin.import_tasks: begin.yml

- name: Observe
  ansible.builtin.import_tasks: observe.yml
