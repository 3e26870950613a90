---
# With become, so that the question can name the account.
- name: Choose the machines
  hpcops.azure_rdma._choose_machines:
    operation: "{{ _maintenance_operation }}"
  register: _maintenance_choice
  run_once: true
  become: true

# Unlike a skipped task, this starts no process for each host that it leaves out.
- name: Leave out the other machines
  ansible.builtin.meta: end_role
  when: not _maintenance_choice.needs_facts and inventory_hostname not in _maintenance_choice.hosts

- name: Choose by facts
  ansible.builtin.include_tasks: by_facts.yml
  when: _maintenance_choice.needs_facts

- name: Work, then sum up
  block:
    - name: Work on the chosen machines
      hpcops.azure_rdma._maintain:
        operation: "{{ _maintenance_operation }}"
        trouble: "{{ _maintenance_choice.hosts[inventory_hostname] }}"
      when: inventory_hostname in _maintenance_choice.hosts
      register: _maintenance_done
      become: true
  always:
    - name: Show the outcomes
      hpcops.azure_rdma._fold_outcomes:
        hosts: "{{ _maintenance_choice.hosts }}"
      run_once: true
