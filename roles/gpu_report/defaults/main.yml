---
# Written by `make docs` from meta/argument_specs.yml.
gpu_report_expected_gpus: 0
