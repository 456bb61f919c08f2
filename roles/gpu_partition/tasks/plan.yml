---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Compare the partition modes with the settings
  gpufleet.node._plan:
    scope: gpu_partition
  register: __gpu_host
