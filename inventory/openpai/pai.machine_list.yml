---
# ansible-playbook -i inventory/openpai/pai.machine_list.yml hpcops.azure_rdma.site
plugin: hpcops.azure_rdma.machine_list
path: layout.yaml
strict: true
compose:
  # OpenPAI's masters run services and have no adapter.
  azure_rdma_has_adapter: pai_worker | default(false) | bool
  ansible_user: "'azureuser'"
groups:
  workers: pai_worker | default(false) | bool
keyed_groups:
  - key: machine_type
    prefix: type
