---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: MPI, the RDMA environment, job accounts and rdma-run
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
