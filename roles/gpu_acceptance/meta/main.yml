---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Prove that ROCm works on every AMD GPU.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
