---
- name: Change the modes, and see what GPUs that leaves
  when: "'gpu_partition' in __gpu_host['pending']"
  block:
    - name: Set the partition modes
      gpufleet.node._apply:
        step: gpu_partition
      register: __gpu_partition_applied
  always:
    # Also without a change: after a reboot, the boot unit may have made it.
    - name: Detect the GPUs again
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: detect_again
