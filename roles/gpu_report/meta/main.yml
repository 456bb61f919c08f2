---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Report what each host has and what is wrong with it.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
