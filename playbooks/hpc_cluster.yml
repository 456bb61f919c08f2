---
- name: Build the Slurm cluster
  hosts: hpc_cluster
  become: true
  gather_facts: false
  pre_tasks:
    - name: Check that the shared paths are shared
      ansible.builtin.include_tasks: tasks/check_shared_path.yml
      vars:
        # The prefix need not exist yet, so take the folder above it, unless that is /.
        __hpc_cluster_software: "{{ spack_prefix | regex_replace('(?<=.)/[^/]+/?$', '') }}"
      loop: >-
        {{ hpc_cluster_shared_paths
           | default(['/home'] + ([__hpc_cluster_software] if spack_builder is defined else [])) }}
      loop_control:
        loop_var: __hpc_cluster_path
      # The check writes a file, which a dry run must not. Without a controller, the role refuses.
      when: not ansible_check_mode and slurm_controller | default('') in groups['all']
  roles:
    - role: gpufleet.node.slurm
    - role: gpufleet.node.spack
      when: spack_builder is defined
