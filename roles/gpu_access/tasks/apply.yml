---
- name: Give access to the GPUs
  gpufleet.node._gpu_access:
    is_kubernetes_node: "{{ is_kubernetes_node | default(omit) }}"
    rules_mode: "{{ gpu_access_rules_mode | default(omit) }}"
    users: "{{ gpu_access_users | default(omit) }}"
    cdi: "{{ gpu_access_cdi | default(omit) }}"
    sysroot: "{{ gpu_sysroot | default('/', true) }}"
    # An explicit null means no package, as empty text does.
    device_plugin_package: >-
      {{ gpu_access_device_plugin_package or '' if gpu_access_device_plugin_package is defined else omit }}
    has_cluster: "{{ gpu_kubernetes_kubeconfig | default('', true) | length > 0 }}"
  register: __gpu_access_applied
