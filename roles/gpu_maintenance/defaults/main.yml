---
# Written by `make docs` from meta/argument_specs.yml.
gpu_maintenance_timeout: 1800
gpu_maintenance_max_failures: 0
gpu_maintenance_evict_jobs: false
gpu_maintenance_services: []
gpu_maintenance_reboot: false
gpu_maintenance_patch: false
gpu_maintenance_force: false
gpu_maintenance_delete_emptydir_data: false
