---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Fetch an archive about the GPUs, for a vendor.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
