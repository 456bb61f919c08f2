---
argument_specs:
  main:
    short_description: Set the partition modes of AMD GPUs
    description:
      - >-
        Sets the compute and memory partition modes of Instinct MI300 and later GPUs, and installs
        C(gpufleet-partition.service), which restores them at boot. It needs no ROCm.
      - >-
        Alone, the role refuses a busy GPU and tells no scheduler. C(site.yml) can drain the host,
        and brings labels and device lists up to date. See the collection's C(docs/reference/partitions.md).
    options:
      gpu_partition_compute:
        description: >-
          V(SPX), V(DPX), V(TPX), V(QPX) or V(CPX), in any letter case. V(false) returns to V(SPX).
          Unset leaves the mode to the driver.
        type: raw
      gpu_partition_memory:
        description: >-
          V(NPS1), V(NPS2) or V(NPS4), in any letter case. V(false) returns to V(NPS1). Unset leaves
          the mode alone.
        type: raw
      gpu_partition_devices:
        description: >-
          The GPUs to set: a list of quoted PCI addresses, or of numbers from 0 in PCI order, or
          V(all). Unset, a host keeps the choice that it has, and a new one gets V(all).
        type: raw
      gpu_partition_reload_driver:
        description: >-
          V(true) allows reloading C(amdgpu), in a run and at boot. A change of memory mode is
          refused without it.
        type: raw
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
      is_kubernetes_node: *amd_gpu
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
    examples: |
      - name: Split every MI300X into eight
        hosts: inference
        become: true
        roles:
          - role: gpufleet.node.gpu_partition
            gpu_partition_compute: CPX
            gpu_partition_memory: NPS4
            gpu_partition_reload_driver: true
