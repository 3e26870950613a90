---
# The baseline for `site`: the same files, account and trust, with one built-in task for each resource.
# Files that are equal on every node are copied ready-made, which spares it the rendering that a real role would do.
- name: Set the cluster up with built-in tasks
  hosts: azure_rdma
  become: true
  vars:
    home: /home/rdmajob/.ssh
    key: /var/lib/azure-rdma/keys/rdmajob/id_ecdsa
  tasks:
    - name: Create the job account
      ansible.builtin.user:
        name: rdmajob
        uid: 30000
        shell: /bin/bash
        password: "*"

    - name: Make the folders
      ansible.builtin.file:
        path: "{{ item.path }}"
        state: directory
        owner: "{{ item.owner }}"
        mode: "{{ item.mode }}"
      loop:
        - {path: /etc/azure-rdma/modulefiles, owner: root, mode: "0755"}
        - {path: "{{ key | dirname }}", owner: root, mode: "0755"}
        - {path: "{{ home }}", owner: rdmajob, mode: "0700"}

    - name: Make the node's key
      ansible.builtin.user:
        name: rdmajob
        generate_ssh_key: true
        ssh_key_type: ecdsa
        ssh_key_file: "{{ key }}"
      register: account

    - name: Copy the lists, the environment and rdma-run
      ansible.builtin.copy:
        src: "{{ ready_made }}{{ item }}"
        dest: "{{ item }}"
        mode: preserve
      loop: "{{ plain_files }}"

    - name: Gather the lines that name every node
      ansible.builtin.set_fact:
        names: |-
          {% for host in ansible_play_hosts %}
          {{ hostvars[host].ansible_host }} {{ host }}
          {% endfor %}
        host_keys: |-
          {% for host in ansible_play_hosts %}
          {{ host }} ssh-ed25519 {{ hostvars[host].ansible_facts.ssh_host_key_ed25519_public }}
          {% endfor %}
        job_keys: |-
          {% for host in ansible_play_hosts %}
          from="{{ hostvars[host].ansible_host }}" {{ hostvars[host].account.ssh_public_key }}
          {% endfor %}
      run_once: true

    - name: List the host keys
      ansible.builtin.copy:
        content: "{{ host_keys }}"
        dest: /etc/azure-rdma/known_hosts
        mode: "0644"

    - name: Take the node's name off loopback
      ansible.builtin.replace:
        path: /etc/hosts
        regexp: ^(127\.0\.1\.1\s.*)$
        replace: '# \1'

    - name: List the names
      ansible.builtin.blockinfile:
        path: /etc/hosts
        block: "{{ names }}"

    - name: Trust the nodes' keys
      ansible.builtin.blockinfile:
        path: "{{ home }}/authorized_keys"
        block: "{{ job_keys }}"
        create: true
        owner: rdmajob
        mode: "0600"

    - name: Use the cluster's ssh settings
      ansible.builtin.blockinfile:
        path: "{{ home }}/config"
        block: Include /etc/azure-rdma/ssh_config
        create: true
        owner: rdmajob
        mode: "0600"
