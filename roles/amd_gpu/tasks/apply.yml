---
- name: Pin ROCm
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: apply
  tags: rocm

- name: Partition the GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.gpu_partition
    tasks_from: apply
  tags: gpu_partition

# The plan has left out the roles that the tags do not select.
- name: Apply the other roles
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: apply
  tags: always
