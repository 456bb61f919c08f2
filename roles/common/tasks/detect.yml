---
- name: Detect GPUs
  gpufleet.node.gpu_facts:
    sysroot: "{{ gpu_sysroot | default('/', true) }}"
    vendor: "{{ gpu_vendor | default(omit, true) }}"
    models: "{{ amd_gpu_models | default([], true) }}"
  register: __gpu_detection
