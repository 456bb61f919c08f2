---
- name: Rehearse ROCm
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: rehearse
  when: "'rocm' in __gpu_host['pending']"
  tags: rocm
