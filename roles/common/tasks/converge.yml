---
- name: Plan
  gpufleet.node._plan:
    step: "{{ common_scope }}"
  register: __gpu_host

- name: Apply
  ansible.builtin.import_tasks: apply.yml

- name: Finish
  ansible.builtin.import_tasks: finish.yml
