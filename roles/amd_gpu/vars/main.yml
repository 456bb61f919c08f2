---
__amd_gpu_pinned: "{{ rocm_version | default('', true) | string | trim != '' }}"
__amd_gpu_removing: "{{ rocm_state | default('present') != 'present' }}"
__amd_gpu_kubernetes: "{{ is_kubernetes_node | default('') | gpufleet.node._switch('is_kubernetes_node') }}"
__amd_gpu_exporter: "{{ rocm_exporter_enabled | default('') | gpufleet.node._switch('rocm_exporter_enabled') }}"

# ROCm goes first: it has the most to refuse, and its driver makes the device nodes.
__amd_gpu_wanted:
  rocm: "{{ __amd_gpu_pinned | bool or __amd_gpu_removing | bool }}"
  gpu_access: "{{ __amd_gpu_kubernetes != 'unset' or gpu_access_users | default([], true) | length > 0 }}"
  rocm_exporter: "{{ __amd_gpu_exporter != 'unset' or (__amd_gpu_pinned | bool and not __amd_gpu_removing | bool) }}"
__amd_gpu_roles: "{{ __amd_gpu_wanted | dict2items | selectattr('value') | map(attribute='key') | list }}"
