---
hpc_cluster:
  hosts:
    gpu1:
    gpu2:
  vars:
    rig_image: debian12_slurm
    rig_machine: mi210
    rig_networked: true
    slurm_controller: gpu2
    slurm_cgroups: false
    slurm_partitions:
      - name: gpu
        nodes: [gpu1, gpu2]
    hpc_cluster_shared_paths: []
    rocm_exporter_enabled: false
