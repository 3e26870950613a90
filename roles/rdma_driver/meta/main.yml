---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Install, configure and verify the RDMA stack
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
