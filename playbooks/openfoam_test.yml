---
- name: Run an OpenFOAM case through Slurm
  hosts: hpc_cluster
  become: true
  gather_facts: false
  vars:
    __openfoam_test_request:
      user: "{{ openfoam_test_user | default('') }}"
      script: "{{ lookup('ansible.builtin.file', 'openfoam_job.sh', rstrip=false) }}"
      case: "{{ openfoam_test_case | default('') }}"
      spack_environment: "{{ openfoam_test_spack_environment | default('') }}"
      ranks: "{{ openfoam_test_ranks | default(2) }}"
      iterations: "{{ openfoam_test_iterations | default(50) }}"
      sbatch_options: "{{ openfoam_test_sbatch_options | default([]) }}"
  tasks:
    - name: Check that Slurm would take the job  # noqa: run-once[task]
      gpufleet.node._step:
        step: openfoam
        given: "{{ __openfoam_test_request }}"
      check_mode: true
      changed_when: false
      delegate_to: "{{ slurm_controller }}"
      run_once: true
      any_errors_fatal: true

    - name: Give the compute nodes the distribution's OpenFOAM
      gpufleet.node._step:
        step: openfoam_packages
      when:
        - openfoam_test_spack_environment | default('') | length == 0
        - inventory_hostname in slurm_partitions | map(attribute='nodes', default=[]) | flatten

    - name: Submit the case and judge its log  # noqa: run-once[task]
      gpufleet.node._step:
        step: openfoam
        given: "{{ __openfoam_test_request }}"
      delegate_to: "{{ slurm_controller }}"
      run_once: true
      any_errors_fatal: true
      register: __openfoam_test

    - name: Show the result  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ __openfoam_test.msg }}"
      run_once: true
