---
argument_specs:
  main:
    short_description: Install, configure and verify the RDMA stack
    description:
      - Changes one canary and then batches, and stops at the first node that is not healthy afterwards.
      - A stack that an image, a VM extension or a Kubernetes operator owns is verified and left as it is.
      - A DOCA that this role installed and could not build is taken back for V(inbox) or for another release.
    options:
      azure_rdma_driver:
        description: >-
          V(auto) keeps a stack that is already there, and else installs V(inbox), the distribution's. V(doca) is
          NVIDIA's. V(none) leaves packages and modules to you, but still sets limits and verifies.
        type: str
        choices: [auto, inbox, doca, none]
        default: auto
      azure_rdma_allow_reboot:
        description: Consent to reboot a node that needs it. The controller and nodes that run jobs are never rebooted.
        type: bool
        default: false
      azure_rdma_batch:
        description: How many nodes are changed at once after the canary, or what share of those that need a change.
        type: str
        default: 25%
      azure_rdma_reboot_timeout:
        description: Seconds for a node to come back from a reboot.
        type: int
        default: 1200
      azure_rdma_port_timeout:
        description: Seconds for a node's ports to become active.
        type: int
        default: 180
      azure_rdma_soft_roce_netdevs:
        description: Per host. The interfaces that carry Soft-RoCE. By default the one that holds the cluster address.
        type: list
        elements: str
      azure_rdma_ipoib:
        description: >-
          Load IP over InfiniBand and have the guest agent give it an address. MPI does not need it. It is not set up
          where the VNet overlaps 172.16.0.0/16.
        type: bool
        default: true
      azure_rdma_stable_names:
        description: >-
          Name InfiniBand adapters C(mlx5_ib0), C(mlx5_ib1) and so on by PCI address, unless something else names them.
          It needs a reboot.
        type: bool
        default: false
      azure_rdma_tuning:
        description: Set the kernel parameters that Azure's HPC images set.
        type: bool
        default: false
      azure_rdma_doca_version:
        description: The DOCA release to install. By default the one in Microsoft's HPC image for the system.
        type: str
      azure_rdma_doca_url:
        description: >-
          A mirror of DOCA's repository, as the nodes reach it. C({version}), C({system}) and C({arch}) in it are
          filled in. By default NVIDIA's server.
        type: str
      azure_rdma_doca_key_url:
        description: A file that holds the repository's signing key. By default it is looked for in the repository.
        type: str
      azure_rdma_doca_fingerprint:
        description: The fingerprint of the one key that is trusted for the repository. By default NVIDIA's of 2026.
        type: str
        default: 70454E6BF5D9C2D3B78709E8DC726C5E41B9CC50
