---
- name: Check the inventory
  ansible.builtin.import_playbook: _guard.yml

- name: Collect evidence for a support ticket
  hosts: "{{ azure_rdma_hosts | default('azure_rdma') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Write the support bundle
      ansible.builtin.import_role:
        name: hpcops.azure_rdma.rdma_health
        tasks_from: support_bundle
        rolespec_validate: false
