---
- name: Download ROCm
  gpufleet.node.rocm_release:
    download_only: true
  module_defaults:
    gpufleet.node.rocm_release: "{{ __rocm_options }}"
  when: __gpu_host['steps']['rocm']['downloads']
