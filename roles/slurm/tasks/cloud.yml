---
- name: Let the controller start and stop machines
  gpufleet.node._step:
    step: slurm_cloud
    given: "{{ __slurm_cloud_request }}"
  any_errors_fatal: true
  when: __slurm_is_controller | bool and __slurm_planned.cloud
