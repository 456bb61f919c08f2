---
- name: Export the GPUs' metrics
  gpufleet.node._rocm_exporter:
    enabled: "{{ rocm_exporter_enabled | default(omit) }}"
    mode: "{{ rocm_exporter_mode | default(omit) }}"
    outfile: "{{ rocm_exporter_outfile | default(omit) }}"
    listen: "{{ rocm_exporter_listen | default(omit) }}"
    interval: "{{ rocm_exporter_interval | default(omit) }}"
    sysroot: "{{ gpu_sysroot | default(omit, true) }}"
  register: __rocm_exporter_applied
