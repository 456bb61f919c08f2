---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Label Kubernetes Nodes from their GPUs, and run the device plugins that they need.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
