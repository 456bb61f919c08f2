---
# Written by `make docs` from meta/argument_specs.yml.
rocm_exporter_mode: "textfile"
rocm_exporter_interval: 60
rocm_exporter_listen: "127.0.0.1:9401"
