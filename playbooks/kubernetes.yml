---
- name: Label Kubernetes Nodes and run their device plugins
  hosts: all
  gather_facts: false
  roles:
    - gpufleet.node.gpu_kubernetes
