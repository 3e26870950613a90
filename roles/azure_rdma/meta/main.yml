---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Settings and observation that the other roles share
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
