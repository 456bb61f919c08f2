---
galaxy_info:
  author: The gpufleet.node maintainers
  description: A Slurm cluster from the distribution's packages, with GPUs as generic resources.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
