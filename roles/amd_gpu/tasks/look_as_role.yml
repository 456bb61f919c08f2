---
- name: Look, and keep a refusal
  block:
    - name: Look as the role {{ __amd_gpu_role }}
      ansible.builtin.include_role:
        name: gpufleet.node.{{ __amd_gpu_role }}
        tasks_from: look
  rescue:
    - name: Keep the refusal
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: keep_failure
