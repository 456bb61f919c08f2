---
- name: Keep the failure for the table
  ansible.builtin.set_fact:
    __gpu_failures: >-
      {{ __gpu_failures | default([])
         + [ansible_failed_result.msg | default(ansible_failed_task.name ~ ' failed.')] }}
  tags: always
