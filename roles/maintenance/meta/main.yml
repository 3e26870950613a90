---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Commands and file copies on selected machines
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
