---
- name: Compare the host with its variables
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: survey
  vars:
    common_scope: gpu_report
