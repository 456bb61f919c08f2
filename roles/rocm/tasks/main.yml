---
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Change what differs
  when: __gpu_host['pending'] | length > 0
  block:
    - name: Rehearse
      ansible.builtin.import_tasks: rehearse.yml

    - name: Apply
      ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
