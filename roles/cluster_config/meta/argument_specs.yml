---
argument_specs:
  main:
    short_description: Render the machine list, switches, host files and topology
    description:
      - Builds one model of the cluster and renders every file that lists machines from it, on the nodes and in the
        output folder.
      - It also reads the variables of the role C(hpcops.azure_rdma.azure_rdma).
    options:
      azure_rdma_topology_file:
        description: >-
          A fabric dump on the controller, from C(ibnetdiscover), C(sharp_cmd topology) or Slurm. The format is
          recognised from the content.
        type: path
      azure_rdma_slurm_topology_path:
        description: >-
          Per host. The C(topology.conf) on the node in which the cluster's switches are kept up to date, in a marked
          block. Slurm is not told to read it again.
        type: path
      azure_rdma_openpai_services_file:
        description: >-
          An existing C(services-configuration.yaml) on the controller, in which C(cluster.common.az-rdma) then follows
          the switch.
        type: path
      azure_rdma_openpai_login:
        description: >-
          C(username), C(sshport) and C(keyfile-path) for OpenPAI's early machine lists. Without it they hold no login.
          A password is never written.
        type: dict
        default: {}
