---
# ansible-playbook -i inventory/static hpcops.azure_rdma.site
azure_rdma:
  vars:
    ansible_user: azureuser
  children:
    login:
      hosts:
        head: {ansible_host: 10.0.0.4}
      vars:
        azure_rdma_has_adapter: false
    compute:
      hosts:
        n01: {ansible_host: 10.0.1.1}
        n02: {ansible_host: 10.0.1.2}
        n03: {ansible_host: 10.0.1.3}
        n04: {ansible_host: 10.0.1.4}
      vars:
        azure_rdma_labels: {pool: hb}
