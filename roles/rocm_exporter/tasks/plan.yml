---
- name: Compare the exporter with the settings
  gpufleet.node._plan:
    scope: rocm_exporter
  register: __gpu_host
