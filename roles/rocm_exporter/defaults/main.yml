---
# Written by `make docs` from meta/argument_specs.yml.
rocm_exporter_interval: 60
