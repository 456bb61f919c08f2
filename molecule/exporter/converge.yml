---
- name: Deploy the exporter
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.node.rocm_exporter
