---
argument_specs:
  main:
    short_description: Report what each host has and what is wrong with it
    description:
      - Changes nothing on the hosts. It compares them with the variables of the role
        C(amd_gpu), and prints one table for the play. The playbook C(gpufleet.node.report) runs it.
      - The collection's C(docs/reference/report.md) describes the tags, the findings and the JSON.
    examples: |
      - name: Report on the fleet
        hosts: all
        gather_facts: false
        roles:
          - role: gpufleet.node.gpu_report
            gpu_report_json: "{{ playbook_dir }}/fleet.json"
    options:
      gpu_report_json:
        type: raw
        description: A file on the controller to write the report to. It holds for the whole run.
      gpu_report_strict:
        type: raw
        description: V(true) fails the run when any host has drifted or is unreachable, or when
          there is none. It holds for the whole run.
      is_kubernetes_node: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      rocm_version: *amd_gpu
      rocm_exporter_enabled: *amd_gpu
      gpu_sysroot: *amd_gpu
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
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
