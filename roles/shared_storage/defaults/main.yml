---
# Written by `make docs` from meta/argument_specs.yml.
shared_storage_networks: []
