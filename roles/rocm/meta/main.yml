---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Keep AMD ROCm at a pinned release.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
