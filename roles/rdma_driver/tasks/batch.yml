---
- name: Work on the nodes of this batch
  ansible.builtin.include_tasks: node.yml
  when: _rdma_driver_plan.turns[inventory_hostname] == _rdma_driver_batch + 1

- name: Go on only if the batch is healthy
  hpcops.azure_rdma._driver_gate:
    batch: "{{ _rdma_driver_batch }}"
  run_once: true
