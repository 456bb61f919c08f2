---
- name: Do the provisioner's part
  hosts: hpc_cluster
  gather_facts: false
  tasks:
    - name: Add an ordinary user
      ansible.builtin.user:
        name: cfd
        uid: 2000
      throttle: 1  # The hosts share one home.
