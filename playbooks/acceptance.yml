---
- name: Prove that ROCm works
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.node.gpu_acceptance
