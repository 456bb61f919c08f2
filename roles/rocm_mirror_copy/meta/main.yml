---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Copy what an inventory needs of ROCm, for hosts without internet.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
