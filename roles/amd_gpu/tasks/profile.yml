---
- name: Pin ROCm
  ansible.builtin.include_role:
    name: gpufleet.node.rocm
    apply:
      tags: rocm
  vars:
    __gpu_detected: true
  when: "'rocm' in __amd_gpu_roles"
  tags: rocm

- name: Give access to the GPUs
  ansible.builtin.include_role:
    name: gpufleet.node.gpu_access
    apply:
      tags: gpu_access
  when: "'gpu_access' in __amd_gpu_roles"
  tags: gpu_access

- name: Export the GPUs' metrics
  ansible.builtin.include_role:
    name: gpufleet.node.rocm_exporter
    apply:
      tags: rocm_exporter
  vars:
    __gpu_detected: true
  when: "'rocm_exporter' in __amd_gpu_roles"
  tags: rocm_exporter
