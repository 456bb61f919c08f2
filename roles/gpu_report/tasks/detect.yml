---
- name: Detect GPUs, and keep a failure for the table
  block:
    - name: Detect GPUs
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: detect
  rescue:
    - name: Keep the failure
      ansible.builtin.set_fact:
        __gpu_failures: ["{{ ansible_failed_result.msg | default('Detection failed.') }}"]
        __gpu_undetected: true
