---
- name: Observe
  ansible.builtin.import_tasks: observe.yml

- name: Find the affected nodes
  hpcops.azure_rdma._support_bundle:
    step: plan
  register: _rdma_health_plan
  run_once: true

# A node that gives none is named in the archive.
- name: Collect their evidence
  hpcops.azure_rdma._rdma_evidence:
  when: inventory_hostname in _rdma_health_plan.hosts
  register: _rdma_health_evidence
  become: true
  failed_when: false
  ignore_unreachable: true

- name: Write the archive
  hpcops.azure_rdma._support_bundle:
    step: write
  run_once: true
