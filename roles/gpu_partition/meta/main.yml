---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Set the partition modes of AMD GPUs.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
