---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Apply
  ansible.builtin.import_tasks: apply.yml
  when: __gpu_host['pending'] | length > 0

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
