---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
  tags: always

- name: Plan every role that is asked for
  gpufleet.node._plan:
    step: amd_gpu
  register: __gpu_host
  tags: always

- name: Rehearse ROCm
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: rehearse
  tags: rocm

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
  tags: always
