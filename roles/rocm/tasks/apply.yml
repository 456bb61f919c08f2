---
- name: Move ROCm to the pin
  gpufleet.node._apply:
    step: rocm
  register: __rocm_applied

- name: Reboot into the new driver
  gpufleet.node._reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links
  register: __rocm_reboot
  when: "'reboot' in __rocm_applied['plan']['changes'] | default([]) | map(attribute='action')"

- name: Detect the GPUs again  # noqa: no-handler
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect_again
  when: __rocm_applied is changed or __rocm_reboot is changed
