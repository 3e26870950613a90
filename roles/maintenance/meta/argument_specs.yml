---
argument_specs:
  run_command:
    short_description: Run a command on selected machines
    description:
      - Shows the selection, asks, runs the command as root on all of it, and folds equal outputs into host ranges.
    options:
      azure_rdma_select: &select
        description: Comma-separated C(key=value) terms that must all match, or V(all). There is no default selection.
        type: str
      azure_rdma_query: &query
        description: A JMESPath expression over the machine list. With O(azure_rdma_select), a machine must match both.
        type: str
      azure_rdma_confirm: &confirm
        description: >-
          Go ahead without asking, which is needed where there is no terminal. It also lets machines leave the cluster
          that were not taken out of its inventory group. Give it with C(-e), for one run.
        type: bool
        default: false
      azure_rdma_command:
        description: The command, which bash runs.
        type: str
      azure_rdma_command_timeout: &timeout
        description: Seconds after which the command, or a copy, is stopped.
        type: int
        default: 3600
  copy_files:
    short_description: Copy files to selected machines
    description:
      - Shows the selection, asks, and copies a file or folder as root, with its permissions.
    options:
      azure_rdma_select: *select
      azure_rdma_query: *query
      azure_rdma_confirm: *confirm
      azure_rdma_command_timeout: *timeout
      azure_rdma_src:
        description: A file or folder on the controller. With a last slash, the folder's contents.
        type: path
      azure_rdma_dest:
        description: An absolute path on the nodes. With a last slash it is a folder, which is created if need be.
        type: path
