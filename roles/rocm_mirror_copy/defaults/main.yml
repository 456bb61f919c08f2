---
# Written by `make docs` from meta/argument_specs.yml.
rocm_mirror_copy_everything: false
