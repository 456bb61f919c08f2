---
# Written by `make docs` from meta/argument_specs.yml.
gpu_acceptance_timeout: 120
gpu_acceptance_dir: "gpu-burn-in"
