---
argument_specs:
  main:
    short_description: Take back what the collection put on the nodes
    description:
      - Removes our files, blocks, keys, hooks, MPI and drains from the selected nodes that are idle, and says what stays.
      - Outside check mode it needs C(azure_rdma_confirm).
    options: {}
