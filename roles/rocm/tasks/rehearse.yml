---
- name: Rehearse against the mirror
  gpufleet.node.rocm_release:
  module_defaults:
    gpufleet.node.rocm_release: "{{ __rocm_options }}"
  check_mode: true
  diff: false
  changed_when: false
  register: __rocm_rehearsal
  when: __gpu_host['steps']['rocm']['downloads'] and not ansible_check_mode

- name: Say how much will be fetched
  ansible.builtin.debug:
    msg: "{{ __rocm_rehearsal['download'] }}"
  when: __rocm_rehearsal['download'] | default('', true) | length > 0
