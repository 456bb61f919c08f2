---
- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links

- name: Detect the GPUs under the new driver
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
