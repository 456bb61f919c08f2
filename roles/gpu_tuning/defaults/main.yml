---
# Written by `make docs` from meta/argument_specs.yml.
gpu_tuning_skip: []
