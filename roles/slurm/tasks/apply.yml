---
- name: Install Slurm
  gpufleet.node._step:
    step: slurm_packages
    given: {member: "{{ __slurm_member }}"}
  when: __slurm_host.plan.changes | length > 0

- name: Plan again, as the settings for nodes on demand depend on Slurm's version
  ansible.builtin.include_tasks: cluster.yml
  when:
    - __slurm_planned.cloud
    - hostvars[slurm_controller]['__slurm_host']['plan']['changes'] | default([]) | length > 0

- name: Write Slurm's files, and make the munge key if the controller has none
  gpufleet.node._step:
    step: slurm_files
    given:
      member: "{{ __slurm_member }}"
      slurm_conf: "{{ __slurm_planned.content }}"
      gres_lines: "{{ __slurm_planned.gres_lines }}"

- name: Read the controller's munge key  # noqa: run-once[task]
  ansible.builtin.slurp:
    src: /etc/munge/munge.key
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  no_log: true
  register: __slurm_key
  # A dry run may not have made one.
  failed_when: __slurm_key.content is undefined and not ansible_check_mode

- name: Set up the nodes on demand
  ansible.builtin.import_tasks: cloud.yml

- name: Run slurmctld, and wait until it answers
  gpufleet.node._step:
    step: slurm_controller
    given: {member: "{{ __slurm_member }}"}
  any_errors_fatal: true
  when: __slurm_is_controller | bool

- name: Run the other daemons, and check that the host has joined the cluster
  gpufleet.node._step:
    step: slurm_daemons
    given: {member: "{{ __slurm_member }}"}
    secret: "{{ __slurm_key.content | default(omit) }}"
