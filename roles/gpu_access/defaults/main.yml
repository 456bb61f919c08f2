---
# Written by `make docs` from meta/argument_specs.yml.
gpu_access_rules_mode: "0544"
gpu_access_users: []
gpu_access_device_plugin_package: "amd-k8s-device-plugin"
