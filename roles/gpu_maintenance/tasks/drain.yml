---
- name: Download while jobs still run
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: download
  when: "'rocm' in __gpu_host['pending']"

# Apart from the wait, so that a batch larger than Ansible's forks starts draining at once.
- name: Let no more work start
  gpufleet.node._roll:
    goal: drain
  register: __gpu_roll

- name: Empty the node, and stop the daemons that hold the GPUs
  gpufleet.node._roll:
    goal: empty
  register: __gpu_roll
