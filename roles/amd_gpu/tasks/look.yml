---
# For gpu_report: each wanted role's own look at the host. A refusal by one hides no other.
- name: Look as one role would
  ansible.builtin.include_tasks: look_as_role.yml
  loop: "{{ __amd_gpu_roles }}"
  loop_control:
    loop_var: __amd_gpu_role
