---
# Needs the nodes observed, and leaves a fresh observation on each that it works on.
- name: Plan the RDMA stack
  hpcops.azure_rdma._driver_plan:
  register: _rdma_driver_plan
  run_once: true

# Ansible runs included files in the order in which it first meets them. Each host therefore names the batches before
# its own as well, and sits them out.
- name: Take part in the rollout
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ range(_rdma_driver_plan.turns.get(inventory_hostname, 0)) | list }}"
  loop_control:
    loop_var: _rdma_driver_batch
