---
# Without an inventory, the variables come from -e.
- name: Copy ROCm for hosts without internet
  hosts: "{{ 'all' if groups['all'] | length > 0 else 'localhost' }}"
  gather_facts: false
  roles:
    - gpufleet.node.rocm_mirror_copy
