---
# Written by `make docs` from meta/argument_specs.yml.
gpu_health_interval: 60
gpu_health_ignore: []
gpu_health_slurm: true
gpu_health_kubernetes: true
gpu_health_max_drained: "10%"
