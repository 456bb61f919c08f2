---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
  tags: always

- name: Apply the profile to an AMD host
  ansible.builtin.include_tasks: profile.yml
  register: __amd_gpu_begun
  when: ansible_facts['gpu']['vendor'] == 'amd'
  tags: always
