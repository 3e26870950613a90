---
- name: Check the selection and the settings
  hpcops.azure_rdma._begin:
    retire: "{{ _azure_rdma_retire | default([]) }}"
  register: _azure_rdma_run
  run_once: true
