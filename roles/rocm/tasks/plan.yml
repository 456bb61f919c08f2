---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Compare ROCm with the pin
  gpufleet.node._plan:
    scope: rocm
  register: __gpu_host
