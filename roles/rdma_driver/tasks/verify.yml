---
- name: Verify as an ordinary user
  hpcops.azure_rdma._driver_verify:
    login: "{{ _rdma_driver_task.login }}"
    after_boot: "{{ _rdma_driver_rebooted | default(false) }}"
  register: _rdma_driver_probe
  become: true

- name: Observe again
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: observe
