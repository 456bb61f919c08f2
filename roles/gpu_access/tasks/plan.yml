---
- name: Compare the rules, groups, device plugin and CDI file with the settings
  gpufleet.node._plan:
    scope: gpu_access
  register: __gpu_host
