---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Take sick AMD GPUs out of service.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
