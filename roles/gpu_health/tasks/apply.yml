---
- name: Set up the health check
  gpufleet.node._gpu_health:
    settings: "{{ __gpu_host['steps']['gpu_health']['settings'] }}"
    sysroot: "{{ gpu_sysroot | default(omit, true) }}"
  register: __gpu_health_applied
