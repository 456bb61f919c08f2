---
- name: Change the modes, and see what GPUs that leaves
  block:
    - name: Set the partition modes
      gpufleet.node.gpu_partition:
        compute: "{{ gpu_partition_compute | default(omit) }}"
        memory: "{{ gpu_partition_memory | default(omit) }}"
        devices: "{{ gpu_partition_devices | default(omit) }}"
        reload_driver: "{{ gpu_partition_reload_driver | default(omit) }}"
        persistent: true
        sysroot: "{{ gpu_sysroot | default(omit, true) }}"
      register: __gpu_partition_applied
  always:
    # Also without a change: after a reboot, the boot unit may have made it.
    # Included, as a skipped import would register its skip over the first detection.
    - name: Detect the GPUs again
      ansible.builtin.include_tasks: detect.yml
      when: not ansible_check_mode
