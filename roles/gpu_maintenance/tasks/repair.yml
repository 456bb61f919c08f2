---
- name: Put the remembered faults on trial
  gpufleet.node._fleet:
    step: begin_repair
  register: __repair_applied

- name: Reboot
  gpufleet.node._reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links
  when: __repair_applied['reboots'] | default(false)

- name: Detect the GPUs again
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Prove the GPUs, and clear their faults
  gpufleet.node._fleet:
    step: finish_repair
