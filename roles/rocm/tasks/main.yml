---
- name: Manage ROCm where a release is pinned or its removal is asked for
  when: __rocm_requested | bool
  block:
    - name: Detect GPUs
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: detect

    - name: Look at the host
      ansible.builtin.import_tasks: look.yml

    - name: Change what differs
      ansible.builtin.include_tasks: change.yml
      when: __rocm_state.drift | length > 0 or __rocm_state.key_expiring or __rocm_state.reboot

    - name: Say what needs attention
      ansible.builtin.debug:
        msg: "{{ __rocm_state.attention }}"
      register: __rocm_attention
      when: __rocm_state.attention | length > 0
