---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Check the GPUs, and compare the health check with the settings
  gpufleet.node._plan:
    scope: gpu_health
  register: __gpu_host
