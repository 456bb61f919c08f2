---
argument_specs:
  main:
    short_description: Wikimedia's Puppet profile for AMD GPU hosts
    description:
      - Detects the GPUs, then applies the roles C(rocm), C(gpu_partition), C(gpu_access),
        C(rocm_exporter) and C(gpu_health) as the variables ask. Their names are tags.
      - Every role is planned before the first change, and a host that one of them refuses is left alone.
      - A host whose vendor is not V(amd) is left untouched, so one inventory can hold a mixed fleet.
    examples: |
      - name: Apply the profile
        hosts: all
        become: true
        roles:
          - role: gpufleet.node.amd_gpu
            is_kubernetes_node: true
            rocm_version: "7.2.4"
    options:
      is_kubernetes_node:
        type: raw
        description: V(true) brings the udev rules and the device plugin. V(false) removes both.
      rocm_version:
        type: raw
        description: The ROCm release to install, which also brings the exporter.
      rocm_exporter_enabled:
        type: raw
        description: V(true) deploys the exporter without ROCm, and V(false) removes it.
      gpu_sysroot:
        type: str
        description: The folder in which C(sys/) and C(proc/) are read. Unset means C(/).
      gpu_vendor:
        type: str
        description: V(amd), V(nvidia), V(unknown) or V(cpu), in place of the detected vendor.
          For image builds, WSL and hosts with GPUs of two vendors.
      amd_gpu_models:
        type: list
        elements: dict
        description: Rows that go before the table of GPU models, in the form of the option
          C(models) of C(gpufleet.node.gpu_facts).
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
      # The rest is written by `make docs`.
      rocm_keep_versions: &of_rocm {type: raw, description: See the role C(rocm).}
      rocm_state: *of_rocm
      rocm_source: *of_rocm
      rocm_mirror: *of_rocm
      rocm_key_fingerprint: *of_rocm
      rocm_packages: *of_rocm
      rocm_prerequisites: *of_rocm
      rocm_gfx_targets: *of_rocm
      rocm_releases: *of_rocm
      rocm_driver: *of_rocm
      rocm_firmware: *of_rocm
      rocm_reboot: *of_rocm
      rocm_adopt: *of_rocm
      rocm_verify_files: *of_rocm
      rocm_allow_unsupported_gpu: *of_rocm
      rocm_allow_busy_gpu: *of_rocm
      rocm_allow_other_sources: *of_rocm
      rocm_retries: *of_rocm
      rocm_timeout: *of_rocm
      rocm_lock_timeout: *of_rocm
      gpu_partition_compute: &of_gpu_partition {type: raw, description: See the role C(gpu_partition).}
      gpu_partition_memory: *of_gpu_partition
      gpu_partition_devices: *of_gpu_partition
      gpu_partition_reload_driver: *of_gpu_partition
      gpu_access_rules_mode: &of_gpu_access {type: raw, description: See the role C(gpu_access).}
      gpu_access_users: *of_gpu_access
      gpu_access_cdi: *of_gpu_access
      gpu_access_device_plugin_package: *of_gpu_access
      rocm_exporter_mode: &of_rocm_exporter {type: raw, description: See the role C(rocm_exporter).}
      rocm_exporter_outfile: *of_rocm_exporter
      rocm_exporter_interval: *of_rocm_exporter
      rocm_exporter_listen: *of_rocm_exporter
      gpu_health_enabled: &of_gpu_health {type: raw, description: See the role C(gpu_health).}
      gpu_health_interval: *of_gpu_health
      gpu_health_ignore: *of_gpu_health
      gpu_health_slurm: *of_gpu_health
      gpu_health_kubernetes: *of_gpu_health
      gpu_health_max_drained: *of_gpu_health
      gpu_expected_gpus: *of_gpu_health
      gpu_tuning_enabled: &of_gpu_tuning {type: raw, description: See the role C(gpu_tuning).}
      gpu_tuning_skip: *of_gpu_tuning
