---
- name: Compare ROCm with the pin
  gpufleet.node._rocm_info:
    settings: "{{ __rocm_settings }}"
    credentials: "{{ __rocm_credentials }}"
    devices: "{{ ansible_facts['gpu']['devices'] }}"
    sysroot: "{{ gpu_sysroot | default('/', true) }}"
  register: __rocm_state
