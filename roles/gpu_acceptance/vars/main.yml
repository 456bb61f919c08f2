---
__gpu_acceptance_expected: "{{ gpu_expected_gpus | default(0, true) }}"
# A host whose GPUs all left the bus looks like one that never had any.
__gpu_acceptance_bare: "{{ ansible_facts['gpu']['vendor'] == 'cpu' and not gpu_vendor | default('') }}"
__gpu_acceptance_had_gpus: "{{ __gpu_acceptance_expected | int > 0 or __gpu_detection['set_up_for_amd'] }}"
__gpu_acceptance_pause: "{{ [2 + __gpu_burn_in['seconds'] // 20, 300] | min }}"
__gpu_acceptance_doubted: "{{ __gpu_burn_in_compared['doubted'][inventory_hostname] | default([]) }}"
