---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Apply AMD's host settings for the GPUs that are found.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
