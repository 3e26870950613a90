---
argument_specs:
  main:
    short_description: Deploy MPI, the RDMA environment, job accounts and rdma-run
    description:
      - Uses an MPI that every node has, or installs one. Creates the job accounts with ssh trust between the nodes,
        and writes each node's own RDMA environment.
      - Its variables are those of the role C(hpcops.azure_rdma.azure_rdma).
    options: {}
