---
- name: Move ROCm to the pin
  gpufleet.node.rocm_release:
  module_defaults:
    gpufleet.node.rocm_release: "{{ __rocm_options }}"
  register: __rocm_applied

- name: Reboot into the new driver
  ansible.builtin.include_tasks: reboot.yml
  when: "'reboot' in __rocm_applied['plan']['changes'] | default([]) | map(attribute='action')"
