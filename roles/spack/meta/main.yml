---
galaxy_info:
  author: The gpufleet.node maintainers
  description: A pinned Spack on a shared prefix, with environments and AOCC.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
