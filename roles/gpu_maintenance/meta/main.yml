---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Drain a node for a disruptive change, and give it back.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
