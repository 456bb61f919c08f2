---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Plan, apply and verify
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: converge
  vars:
    common_scope: gpu_tuning
