---
- name: Report on the fleet
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.node.gpu_report
