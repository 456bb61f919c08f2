---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links

- name: Detect the GPUs under the new driver
  ansible.builtin.include_role:
    name: gpufleet.node.common
    tasks_from: detect
  vars:
    __gpu_detected: false

- name: Read the result back
  ansible.builtin.include_tasks: verify.yml
  when: not ansible_check_mode
