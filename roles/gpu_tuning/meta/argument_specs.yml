---
argument_specs:
  main:
    short_description: Apply AMD's host settings for the GPUs that are found
    description:
      - >-
        Sets the kernel's arguments and files that AMD requires or recommends for Instinct GPUs,
        such as C(iommu=pt). It never reboots. Where a reboot is due it says so, and
        C(gpufleet.node.maintain) makes it.
      - The settings are listed in the collection's C(docs/reference/tuning.md).
    options:
      gpu_tuning_enabled:
        description: >-
          V(true) applies the settings. V(false) takes back what the role has set, and nothing else.
          Left unset, nothing is changed, and the report names the required ones that are missing.
        type: raw
      gpu_tuning_skip:
        description: >-
          Settings to leave to you, by name, such as V(iommu). The report leaves them out too.
          With C(gpu_tuning_enabled), what the role has set of them is taken back.
        type: raw
        default: []
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
    examples: |
      - name: Tune the hosts, but keep the IOMMU translating
        hosts: gpu_nodes
        become: true
        roles:
          - role: gpufleet.node.gpu_tuning
            gpu_tuning_enabled: true
            gpu_tuning_skip: [iommu]
