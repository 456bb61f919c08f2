---
- name: Fetch what a vendor asks for
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.node.gpu_evidence
