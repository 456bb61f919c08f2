---
- name: Let the controller start and stop machines
  gpufleet.node._slurm_cloud:
  module_defaults:
    gpufleet.node._slurm_cloud: "{{ __slurm_cloud_request }}"
  any_errors_fatal: true
  when: __slurm_is_controller | bool and __slurm_cluster.cloud
