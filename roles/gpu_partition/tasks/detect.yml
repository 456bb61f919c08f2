---
- name: Detect the GPUs in their new modes
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
