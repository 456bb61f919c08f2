---
- name: Check that the controller and the nodes are in the inventory
  ansible.builtin.assert:
    that: __slurm_strangers | length == 0
    fail_msg: >-
      slurm_controller and slurm_partitions take the names of inventory hosts.
      These are not: {{ __slurm_strangers | join(', ') }}.
    quiet: true
  vars:
    __slurm_strangers: "{{ ([slurm_controller] + __slurm_nodes) | difference(groups['all']) }}"

- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
  when: __slurm_is_compute | bool

- name: Look at the host
  gpufleet.node._step:
    step: slurm_survey
    given: {member: "{{ __slurm_member }}"}
  register: __slurm_host

- name: Plan the cluster
  ansible.builtin.import_tasks: cluster.yml

- name: Check the nodes on demand  # noqa: run-once[task]
  gpufleet.node._step:
    step: slurm_cloud
    given: "{{ __slurm_cloud_request | combine({'settings_only': __slurm_settings_only | default(false)}) }}"
  check_mode: true
  diff: false
  changed_when: false
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  when: __slurm_planned.cloud
