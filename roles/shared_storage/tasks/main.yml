---
- name: Look, and refuse what cannot work
  ansible.builtin.import_tasks: plan.yml

- name: Change what differs, and check the result
  ansible.builtin.import_tasks: apply.yml
