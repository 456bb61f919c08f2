---
- name: Start the daemons again, and prove the GPUs
  gpufleet.node._roll:
    step: check
  register: __gpu_roll

- name: Restart the device plugin, and label the Node
  gpufleet.node._fleet:
    step: follow

- name: Tell Slurm of other GPUs
  ansible.builtin.include_tasks: gres.yml
  when: "'gres' in __gpu_host['scheduler'] and not __gpu_roll['is_left_out'] | default(false)"

- name: Put the node back in service
  gpufleet.node._roll:
    step: return
  register: __gpu_roll
