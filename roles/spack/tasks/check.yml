---
- name: Check the variables' types
  ansible.builtin.validate_argument_spec:
    argument_spec: >-
      {{ (lookup('ansible.builtin.file', role_path ~ '/meta/argument_specs.yml') | from_yaml).argument_specs.main.options }}

- name: Refuse what cannot work, without reading a shared folder
  ansible.builtin.import_tasks: plan.yml
  vars:
    __spack_settings_only: true
