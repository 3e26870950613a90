---
- name: Check that nothing was written since the snapshot
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run test_untouched.py
      ansible.builtin.command: pytest -x --tb=short test_untouched.py
      changed_when: false
