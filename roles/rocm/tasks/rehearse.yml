---
- name: Rehearse against the mirror
  gpufleet.node._apply:
    step: rocm
  check_mode: true
  diff: false
  changed_when: false
  register: __rocm_rehearsal
  when: __gpu_host['downloads'] and not ansible_check_mode

- name: Say how much will be fetched
  ansible.builtin.debug:
    msg: "{{ __rocm_rehearsal['download'] }}"
  when: __rocm_rehearsal['download'] | default('', true) | length > 0
