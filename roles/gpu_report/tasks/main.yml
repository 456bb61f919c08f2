---
- name: Check the tags
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: tags
  vars:
    common_scope: gpu_report

- name: Plan
  ansible.builtin.import_tasks: plan.yml

# Included, so that a `when` on the role that skips the first host does not skip run_once for all.
- name: Sum up
  ansible.builtin.include_tasks: summary.yml
  tags: always
