---
galaxy_info:
  author: The hpcops.azure_rdma contributors
  description: Take back what the collection put on the nodes
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
dependencies: []
