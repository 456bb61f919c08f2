---
# Written by `make docs` from meta/argument_specs.yml.
rocm_state: "present"
rocm_packages: []
rocm_prerequisites: []
rocm_gfx_targets: []
rocm_releases: {}
rocm_driver: "kernel"
rocm_firmware: true
rocm_reboot: false
rocm_adopt: false
rocm_verify_files: false
rocm_allow_unsupported_gpu: false
rocm_allow_busy_gpu: false
rocm_allow_other_sources: false
rocm_retries: 3
rocm_timeout: 30
rocm_lock_timeout: 300
