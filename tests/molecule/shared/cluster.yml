---
- name: Check the verdict and the nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run test_cluster.py
      ansible.builtin.command: pytest -x --tb=short test_cluster.py
      changed_when: false
