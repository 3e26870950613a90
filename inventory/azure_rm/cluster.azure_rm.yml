---
# Needs the azure.azcollection collection and `az login`. Tag each VM or scale set with cluster=hpc,
# and head or login nodes also with role=login.
plugin: azure.azcollection.azure_rm
auth_source: cli
include_vm_resource_groups: [my-cluster]
include_vmss_resource_groups: [my-cluster]
# By default a stopped VM leaves the inventory, and with it the machine lists. This way it is reported as unreachable.
default_host_filters: []
fail_on_template_errors: true
plain_host_names: true
hostnames:
  - (computer_name | default(name, true)) | lower
conditional_groups:
  azure_rdma: tags.cluster | default('') == 'hpc'
hostvar_expressions:
  ansible_host: private_ipv4_addresses | first
  ansible_user: "'azureuser'"
  azure_rdma_has_adapter: tags.role | default('') != 'login'
  azure_rdma_labels: "{'scale_set': vmss.name | default(''), 'role': tags.role | default('compute')}"
keyed_groups:
  - key: virtual_machine_size
    prefix: size
