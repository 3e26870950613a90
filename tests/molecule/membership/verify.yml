---
- name: Take a cluster through changes of its membership
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run test_membership.py
      ansible.builtin.command: pytest -x --tb=short test_membership.py
      changed_when: false
