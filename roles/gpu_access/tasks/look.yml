---
- name: Compare the rules, groups and device plugin with the settings
  gpufleet.node._gpu_access_info:
    kubernetes: "{{ __gpu_access_kubernetes }}"
    rules_mode: "{{ gpu_access_rules_mode }}"
    users: "{{ gpu_access_users | default([], true) }}"
    plugin_package: "{{ gpu_access_device_plugin_package | default('', true) }}"
    has_cluster: "{{ gpu_kubernetes_kubeconfig | default('', true) | length > 0 }}"
  register: __gpu_access_state
