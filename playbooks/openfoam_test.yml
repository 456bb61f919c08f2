---
- name: Run an OpenFOAM case through Slurm
  hosts: hpc_cluster
  become: true
  gather_facts: false
  vars:
    __openfoam_test_packages: [openfoam, openfoam-examples]
    __openfoam_test_request:
      user: "{{ openfoam_test_user | default('') }}"
      script: "{{ lookup('ansible.builtin.file', 'openfoam_job.sh', rstrip=false) }}"
      case: "{{ openfoam_test_case | default('') }}"
      spack_environment: "{{ openfoam_test_spack_environment | default('') }}"
      ranks: "{{ openfoam_test_ranks | default(2) }}"
      iterations: "{{ openfoam_test_iterations | default(50) }}"
      sbatch_options: "{{ openfoam_test_sbatch_options | default([]) }}"
  module_defaults:
    gpufleet.node._openfoam_test: "{{ __openfoam_test_request }}"
  tasks:
    - name: Check that Slurm would take the job  # noqa: run-once[task]
      gpufleet.node._openfoam_test:
      check_mode: true
      changed_when: false
      delegate_to: "{{ slurm_controller }}"
      run_once: true
      any_errors_fatal: true

    - name: Give the compute nodes the distribution's OpenFOAM
      when:
        - openfoam_test_spack_environment | default('') | length == 0
        - inventory_hostname in slurm_partitions | map(attribute='nodes', default=[]) | flatten
      block:
        - name: Look for OpenFOAM's packages
          ansible.builtin.command:
            argv: "{{ ['dpkg', '--status'] + __openfoam_test_packages }}"
          check_mode: false
          changed_when: false
          failed_when: false
          register: __openfoam_test_status

        - name: Refuse a distribution without OpenFOAM
          ansible.builtin.fail:
            msg: Only Debian and Ubuntu package OpenFOAM. Set openfoam_test_spack_environment.
          when: __openfoam_test_status.rc > 1

        - name: Install OpenFOAM
          ansible.builtin.include_role:
            name: gpufleet.node.common
            tasks_from: install_packages
          vars:
            common_packages: "{{ __openfoam_test_packages }}"
            common_package_manager: apt
          when: __openfoam_test_status.stdout_lines | select('search', '^Status.* ok installed') | list | length < 2

    - name: Submit the case and judge its log  # noqa: run-once[task]
      gpufleet.node._openfoam_test:
      delegate_to: "{{ slurm_controller }}"
      run_once: true
      any_errors_fatal: true
      register: __openfoam_test

    - name: Show the result  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ __openfoam_test.msg }}"
      run_once: true
