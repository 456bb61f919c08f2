---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Compare ROCm with the pin
  gpufleet.node._plan:
    step: rocm
  register: __gpu_host

- name: Rehearse
  ansible.builtin.import_tasks: rehearse.yml

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: finish
