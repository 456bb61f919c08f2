---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Share folders across a cluster over NFS
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
