---
- name: Plan
  ansible.builtin.import_tasks: plan.yml
  tags: always

- name: Rehearse
  ansible.builtin.import_tasks: rehearse.yml

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
  tags: always
