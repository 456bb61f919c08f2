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
      rocm_state: &rocm {type: raw, description: See the role C(rocm).}
      rocm_keep_versions: *rocm
      rocm_source: *rocm
      rocm_mirror: *rocm
      rocm_key_fingerprint: *rocm
      rocm_packages: *rocm
      rocm_prerequisites: *rocm
      rocm_gfx_targets: *rocm
      rocm_releases: *rocm
      rocm_driver: *rocm
      rocm_firmware: *rocm
      rocm_reboot: *rocm
      rocm_adopt: *rocm
      rocm_verify_files: *rocm
      rocm_retries: *rocm
      rocm_allow_unsupported_gpu: *rocm
      rocm_allow_busy_gpu: *rocm
      rocm_allow_other_sources: *rocm
      rocm_timeout: *rocm
      rocm_lock_timeout: *rocm
      gpu_partition_compute: &gpu_partition {type: raw, description: See the role C(gpu_partition).}
      gpu_partition_memory: *gpu_partition
      gpu_partition_devices: *gpu_partition
      gpu_partition_reload_driver: *gpu_partition
      gpu_access_rules_mode: &gpu_access {type: raw, description: See the role C(gpu_access).}
      gpu_access_users: *gpu_access
      gpu_access_cdi: *gpu_access
      gpu_access_device_plugin_package: *gpu_access
      rocm_exporter_mode: &rocm_exporter {type: raw, description: See the role C(rocm_exporter).}
      rocm_exporter_outfile: *rocm_exporter
      rocm_exporter_listen: *rocm_exporter
      rocm_exporter_interval: *rocm_exporter
      gpu_health_enabled: &gpu_health {type: raw, description: See the role C(gpu_health).}
      gpu_health_interval: *gpu_health
      gpu_health_ignore: *gpu_health
      gpu_health_slurm: *gpu_health
      gpu_expected_gpus: *gpu_health
      gpu_report_expected_gpus: *gpu_health
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
