---
argument_specs:
  main:
    short_description: Report what each host has and what is wrong with it
    description:
      - Changes nothing on the hosts. It compares them with the variables of the role
        C(amd_gpu), and prints one table for the play. The playbook C(gpufleet.node.report) runs it.
      - The collection's C(docs/report.md) describes the tags, the findings and the JSON.
    examples: |
      - name: Report on the fleet
        hosts: all
        gather_facts: false
        roles:
          - role: gpufleet.node.gpu_report
            gpu_report_json: "{{ playbook_dir }}/fleet.json"
    options:
      gpu_report_expected_gpus:
        type: raw
        description: Another name for C(gpu_expected_gpus), which goes first.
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
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
