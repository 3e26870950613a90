---
# Packages may have changed the next kernel, and a job may have started.
- name: Observe before a reboot
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma
    tasks_from: observe

- name: Decide on a reboot
  hpcops.azure_rdma._driver_reboot:
  register: _rdma_driver_before

- name: Reboot
  hpcops.azure_rdma._driver_restart:
  register: _rdma_driver_restart
  when: _rdma_driver_before.go
  become: true

- name: Verify
  ansible.builtin.include_tasks: verify.yml
  vars:
    _rdma_driver_rebooted: "{{ _rdma_driver_before.go }}"
  when: not _rdma_driver_before.blocked

- name: See whether the reboot helped
  hpcops.azure_rdma._driver_reboot:
  register: _rdma_driver_after

- name: Keep later runs from repeating a reboot that did not help
  when: _rdma_driver_restart.rebooted | default(false) and _rdma_driver_after.state != ""
  timeout: 120
  become: true
  block:
    - name: Make the folder for the note
      ansible.builtin.file:
        path: "{{ _rdma_driver_after.memo | dirname }}"
        state: directory
        mode: "0755"

    - name: Note the state that the reboot left
      ansible.builtin.copy:
        dest: "{{ _rdma_driver_after.memo }}"
        content: "{{ _rdma_driver_after.state }}\n"
        mode: "0644"
