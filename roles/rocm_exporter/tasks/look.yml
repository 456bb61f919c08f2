---
- name: Compare the exporter with the settings
  gpufleet.node._exporter_plan:
    enabled: "{{ rocm_exporter_enabled | default(none) }}"
    mode: "{{ rocm_exporter_mode }}"
    outfile: "{{ rocm_exporter_outfile | default('', true) }}"
    listen: "{{ rocm_exporter_listen }}"
    sysroot: "{{ gpu_sysroot | default('/', true) }}"
  register: __rocm_exporter_host
