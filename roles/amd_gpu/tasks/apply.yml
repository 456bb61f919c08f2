---
- name: Pin ROCm
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: apply
  when: "'rocm' in __gpu_host['pending']"
  tags: rocm

- name: Partition the GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.gpu_partition
    tasks_from: apply
  when: "'gpu_partition' in __gpu_host['pending']"
  tags: gpu_partition

- name: Give access to the GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.gpu_access
    tasks_from: apply
  when: "'gpu_access' in __gpu_host['pending']"
  tags: gpu_access

- name: Export the GPUs' metrics
  ansible.builtin.import_role:
    name: gpufleet.node.rocm_exporter
    tasks_from: apply
  when: "'rocm_exporter' in __gpu_host['pending']"
  tags: rocm_exporter

- name: Watch the GPUs' health
  ansible.builtin.import_role:
    name: gpufleet.node.gpu_health
    tasks_from: apply
  when: "'gpu_health' in __gpu_host['pending']"
  tags: gpu_health
