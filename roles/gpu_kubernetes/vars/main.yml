---
__gpu_kubernetes_is_node: >-
  {{ is_kubernetes_node | default(none) | gpufleet.node._switch('is_kubernetes_node') == 'on' }}
__gpu_kubernetes_has_cluster: "{{ gpu_kubernetes_kubeconfig | default('', true) | length > 0 }}"

# What the hosts of one cluster must agree on.
__gpu_kubernetes_settings:
  vendor_label: "{{ gpu_kubernetes_vendor_label }}"
  label_control_plane: "{{ gpu_kubernetes_label_control_plane }}"
  namespace: "{{ gpu_kubernetes_namespace }}"
  amd_plugin: "{{ gpu_kubernetes_amd_plugin | default('') }}"
  nvidia_plugin: "{{ gpu_kubernetes_nvidia_plugin | default('') }}"
  amd_image: "{{ gpu_kubernetes_amd_image }}"
  nvidia_image: "{{ gpu_kubernetes_nvidia_image }}"
  registry: "{{ gpu_kubernetes_registry | default('') }}"
  pull_secrets: "{{ gpu_kubernetes_pull_secrets }}"
  nvidia_runtime_class: "{{ gpu_kubernetes_nvidia_runtime_class | default('') }}"
  node_selector: "{{ gpu_kubernetes_node_selector }}"
  tolerations: "{{ gpu_kubernetes_tolerations }}"
  resources: "{{ gpu_kubernetes_resources }}"
  wait: "{{ gpu_kubernetes_wait }}"
  manifest_dir: "{{ gpu_kubernetes_manifest_dir | default('') }}"

__gpu_kubernetes_node:
  node_name: "{{ gpu_kubernetes_node_name | default('') }}"
  hostname: "{{ __gpu_kubernetes_host['hostname'] }}"
  has_plugin_package: "{{ __gpu_kubernetes_host['has_plugin_package'] }}"
  vendor: "{{ ansible_facts['gpu']['vendor'] }}"
  drivers: >-
    {{ ansible_facts['gpu']['devices'] | selectattr('vendor', 'eq', ansible_facts['gpu']['vendor'])
       | map(attribute='driver') | list }}
  labels: >-
    {{ ansible_facts['gpu'] | gpufleet.node.node_labels(
         vendor_label=gpu_kubernetes_vendor_label,
         amd_labels=gpu_kubernetes_amd_labels,
         rocm_version=__gpu_kubernetes_host['rocm_version']) }}

__gpu_kubernetes_request:
  is_node: "{{ __gpu_kubernetes_is_node }}"
  kubeconfig: "{{ gpu_kubernetes_kubeconfig | default('') }}"
  context: "{{ gpu_kubernetes_context | default('') }}"
  settings: "{{ __gpu_kubernetes_settings }}"
  # Only for a host that has just answered: another's GPU facts may be from a cache.
  node: "{{ __gpu_kubernetes_node if 'hostname' in __gpu_kubernetes_host else {} }}"
