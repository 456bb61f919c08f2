---
- name: Look at the host
  ansible.builtin.import_tasks: look.yml

- name: Change the exporter
  ansible.builtin.include_tasks: change.yml
  when: __rocm_exporter_plan.reasons | length > 0

- name: Report what needs attention
  ansible.builtin.debug:
    msg: "{{ __rocm_exporter_plan.attention }}"
  register: __rocm_exporter_attention
  when: __rocm_exporter_plan.attention | length > 0
