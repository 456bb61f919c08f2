---
- name: Wait for the host's turn
  gpufleet.node._roll:
    step: turn
  register: __gpu_host

- name: Wait on, having seen which hosts are still in the play
  ansible.builtin.include_tasks: turn.yml
  when: __gpu_host['again'] | default(0) > 0
