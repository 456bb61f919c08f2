---
- name: Point the cluster at a real Spack, if GPUFLEET_SPACK_VARS names a file of variables
  hosts: hpc_cluster
  gather_facts: false
  tasks:
    - name: Load the variables of the role spack
      ansible.builtin.include_vars: "{{ lookup('ansible.builtin.env', 'GPUFLEET_SPACK_VARS') }}"
      when: lookup('ansible.builtin.env', 'GPUFLEET_SPACK_VARS') | length > 0

- name: Build the cluster
  ansible.builtin.import_playbook: gpufleet.node.hpc_cluster
