---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Steps that the other roles share. Internal.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
