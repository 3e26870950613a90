---
- name: Check the settings and observe the nodes
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    rolespec_validate: false
  vars:
    _azure_rdma_retire: [health]

- name: Roll the RDMA stack out
  ansible.builtin.import_tasks: apply.yml

- name: Fail the nodes that did not answer
  ansible.builtin.fail:
    msg: "{{ _azure_rdma_node.trouble }}"
  when: _azure_rdma_node.facts is not defined
