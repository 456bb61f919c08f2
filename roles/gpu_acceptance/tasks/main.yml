---
- name: Detect
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Prove
  ansible.builtin.import_tasks: run.yml
  when: ansible_facts['gpu']['vendor'] == 'amd' or __gpu_acceptance_bare and __gpu_acceptance_had_gpus

- name: Say what was proven
  ansible.builtin.debug:
    msg: "{{ __gpu_acceptance['msg'] | default('Passed over, as this is not an AMD GPU host.') }}"
