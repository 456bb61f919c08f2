---
- name: Look at the host
  ansible.builtin.import_tasks: look.yml

- name: Change what differs
  ansible.builtin.include_tasks: change.yml
  when: __gpu_access_state.drift | length > 0 or __gpu_access_state.plugin == 'unknown'

- name: Say what needs attention
  ansible.builtin.debug:
    msg: "{{ __gpu_access_notes }}"
  register: __gpu_access_attention
  when: __gpu_access_notes | length > 0
