---
- name: Compare the host with its variables
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: survey
  vars:
    common_scope: gpu_report
  when: __gpu_tags['selected'] | length > 0
  tags: always
