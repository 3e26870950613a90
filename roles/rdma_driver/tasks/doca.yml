---
- name: Observe again, as a job may have started while earlier batches ran
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: observe

- name: Keep the libraries of running jobs
  ansible.builtin.fail:
    msg: A job has started, and installing DOCA would replace its libraries.
  when: _rdma_driver_change.doca.packages | length > 0 and _azure_rdma_node.facts.jobs | length > 0

# The headers come first: if they cannot be had, nothing has been changed.
- name: Install the kernel's headers
  ansible.builtin.import_tasks: packages.yml
  vars:
    _rdma_driver_packages: "{{ _rdma_driver_change.doca.headers }}"

- name: Add DOCA's repository with the pinned key
  hpcops.azure_rdma._doca_repository:
    repository: "{{ _rdma_driver_change.doca.repository }}"
  when: _rdma_driver_change.doca.repository is not none
  become: true

- name: Install DOCA's packages
  ansible.builtin.import_tasks: packages.yml
  vars:
    _rdma_driver_packages: "{{ _rdma_driver_change.doca.packages }}"
    _rdma_driver_may_remove: true

- name: Build DOCA's modules
  hpcops.azure_rdma._doca_modules:
    kernels: "{{ _rdma_driver_change.doca.kernels }}"
  become: true
