---
- name: Check that the default InfiniBand path was proven
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run test_infiniband.py
      ansible.builtin.command: pytest -x --tb=short test_infiniband.py
      changed_when: false
