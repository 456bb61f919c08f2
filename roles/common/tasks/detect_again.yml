---
# Included, as a skipped import would register its skip over the first detection.
- name: See the GPUs as the change has left them
  ansible.builtin.include_tasks: detect.yml
  when: not ansible_check_mode
