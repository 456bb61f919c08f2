---
- name: Move ROCm to the pin
  gpufleet.node.rocm_release:
  module_defaults:
    gpufleet.node.rocm_release: "{{ __rocm_options }}"
  register: __rocm_applied

- name: Reboot into the new driver
  gpufleet.node._reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links
  register: __rocm_reboot
  when: "'reboot' in __rocm_applied['plan']['changes'] | default([]) | map(attribute='action')"

# Included, as a skipped import would register its skip over the first detection.
- name: See the GPUs as the change has left them  # noqa: no-handler
  ansible.builtin.include_tasks: detect.yml
  when: (__rocm_applied is changed or __rocm_reboot is changed) and not ansible_check_mode
