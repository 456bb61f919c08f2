---
galaxy_info:
  author: The gpufleet.node maintainers
  description: Export the metrics of AMD GPUs to Prometheus.
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
