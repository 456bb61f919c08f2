---
# Delegated, so that the controller's file is read when --limit leaves the controller out.
- name: Plan slurm.conf  # noqa: run-once[task]
  gpufleet.node._step:
    step: slurm_cluster
    given:
      controller: "{{ slurm_controller }}"
      members: >-
        {{ ansible_play_batch | map('extract', hostvars, ['__slurm_host', 'plan', 'state']) | list }}
      partitions: "{{ slurm_partitions | gpufleet.node._slurm_as_meant }}"
      settings: "{{ slurm_settings | gpufleet.node._slurm_as_meant }}"
      cgroups: "{{ slurm_cgroups }}"
      accounting: "{{ slurm_accounting | default(none) }}"
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  register: __slurm_cluster
