---
__gpu_access_kubernetes: "{{ is_kubernetes_node | default('') | gpufleet.node._switch('is_kubernetes_node') }}"
__gpu_access_rules_differ: "{{ (__gpu_access_state.write + __gpu_access_state.remove) | length > 0 }}"
__gpu_access_joined: "{{ __gpu_access_joining.results | default([]) | select('changed') | map(attribute='item.user') | unique | list }}"
__gpu_access_notes: >-
  {{ __gpu_access_state.attention
     + (['Must log in again to use the GPU: ' ~ __gpu_access_joined | join(', ') ~ '.']
        if __gpu_access_joined | length > 0 else []) }}
