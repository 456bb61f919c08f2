---
- name: Look again
  ansible.builtin.import_tasks: look.yml

- name: Check that the host is as asked
  ansible.builtin.fail:
    msg: >-
      ROCm is not as asked after the change. Still to do: {{ __rocm_state.drift | join('; ') }}.
      Look for a package hold, a pin or another tool that works against this role.
  when: __rocm_state.drift | length > 0
