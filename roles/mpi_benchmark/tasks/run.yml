---
- name: Look for known good partners outside the limit
  ansible.builtin.include_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: witnesses
    rolespec_validate: false
  vars:
    _azure_rdma_candidates: "{{ _azure_rdma_run.outside }}"
    _azure_rdma_enough: 8
  when: _azure_rdma_run.outside | length > 0 and not ansible_check_mode
  run_once: true

# Each turn of the loop is one launcher. Usually the first will do.
- name: Run the benchmarks
  hpcops.azure_rdma.mpi_benchmark:
    earlier: "{{ {} if item == 0 else _mpi_benchmark_run }}"
  delegate_to: "{{ inventory_hostname if item == 0 else _mpi_benchmark_run.next_launcher }}"
  loop: [0, 1, 2, 3, 4]
  loop_control:
    break_when: _mpi_benchmark_run.next_launcher is undefined
  register: _mpi_benchmark_run
  failed_when: false
  run_once: true
  become: true

- name: Keep the verdicts on the nodes
  hpcops.azure_rdma._benchmark_record:
    run: "{{ _mpi_benchmark_run.results[-1] }}"
  become: true

- name: Keep the verdicts outside the limit
  hpcops.azure_rdma._benchmark_record:
    run: "{{ _mpi_benchmark_run.results[-1] }}"
  delegate_to: "{{ item }}"
  loop: "{{ _mpi_benchmark_run.results[-1].tell_outside | default([]) }}"
  run_once: true
  become: true

- name: Give the verdict
  hpcops.azure_rdma._benchmark_verdict:
    run: "{{ _mpi_benchmark_run.results[-1] }}"
  run_once: true
