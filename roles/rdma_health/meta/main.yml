---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Report on RDMA health and collect evidence, without changing a node
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
