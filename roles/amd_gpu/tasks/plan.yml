---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Plan every role that is asked for
  gpufleet.node._plan:
    scope: amd_gpu
  register: __gpu_host
