---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Compare the partition modes with the settings
  gpufleet.node._plan:
    step: gpu_partition
  register: __gpu_host

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
