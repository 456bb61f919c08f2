---
- name: Detect the GPUs again
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
