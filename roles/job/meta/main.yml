---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: One job file, run or turned into a manifest
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
