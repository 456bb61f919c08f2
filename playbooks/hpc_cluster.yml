---
- name: Build the Slurm cluster
  hosts: hpc_cluster
  become: true
  gather_facts: false
  pre_tasks:
    # A whole plan has to wait for the shares: they may be unmounted, or hang on a dead server.
    - name: Check Spack's settings before anything changes
      ansible.builtin.include_role:
        name: gpufleet.node.spack
        tasks_from: check
      when: spack_builder is defined

    - name: Set up the shared storage
      when: shared_storage_shares | default([], true) | length > 0
      block:
        - name: Check Slurm's settings before anything changes
          ansible.builtin.include_role:
            name: gpufleet.node.slurm
            tasks_from: check

        - name: Share the folders
          ansible.builtin.include_role:
            name: gpufleet.node.shared_storage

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
  tasks:
    - name: Give the nodes on demand Spack too
      ansible.builtin.import_role:
        name: gpufleet.node.slurm
        tasks_from: cloud
      when: spack_builder is defined
