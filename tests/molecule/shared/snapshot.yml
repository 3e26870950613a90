---
- name: Note the state of the nodes' files
  hosts: azure_rdma
  gather_facts: false
  tasks:
    - name: Mark the time
      ansible.builtin.raw: touch /tmp/snapshot
      changed_when: true
