---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Run the Intel MPI Benchmarks over the cluster and give a verdict
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
