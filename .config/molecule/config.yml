---
# The lab makes the hosts and sets ANSIBLE_INVENTORY; see the Makefile.
prerun: false
ansible:
  env:
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
        - --diff
        - --extra-vars=azure_rdma_output_dir=${AZURE_RDMA_LAB}/molecule
  playbooks:
    converge: ../shared/converge.yml
    side_effect: ../shared/snapshot.yml
    # Without a default, molecule skips every verify step, even one that names its playbook.
    verify: ../shared/cluster.yml
