---
hpc_cluster:
  hosts:
    head:
      rig_machine: cpu
    cpu1:
      rig_machine: cpu
      slurm_node_settings: {Features: [small, cheap]}
    gpu1:
      rig_machine: mi210
      rig_podman_args:
        - --device=/dev/null:/dev/dri/renderD128
        - --device=/dev/zero:/dev/dri/renderD129
  vars:
    rig_image: debian12
    rig_networked: true
    rig_shared_paths: [/home, /sw]
    hpc_cluster_shared_paths: [/home, /sw]
    slurm_controller: head
    slurm_cgroups: false
    slurm_settings: {ClusterName: rig}
    slurm_partitions:
      - name: low_cost
        nodes: [cpu1]
      - name: compute
        nodes: [gpu1]
        default: true
        settings: {MaxTime: "24:00:00"}
      - name: wide
        nodes: [cpu1, gpu1]
