---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Wikimedia's Puppet profile for AMD GPU hosts.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
