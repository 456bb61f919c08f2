---
argument_specs:
  main:
    short_description: Drain a node for a disruptive change, and give it back
    description:
      - The steps with which the playbook C(gpufleet.node.site) takes each node out of Kubernetes
        or Slurm and gives it back. The manual is docs/reference/roll.md.
      - The role is not for a play of your own. There, use the modules C(gpu_kubernetes_node) and
        C(slurm_node).
    examples: |
      - name: Upgrade one node at a time
        ansible.builtin.import_playbook: gpufleet.node.site
    options:
      gpu_drain:
        type: raw
        description: V(kubernetes) or V(slurm). Unset, a node with work on its GPUs is refused.
          Kubernetes is reached
          through C(gpu_kubernetes_kubeconfig).
      gpu_maintenance_timeout:
        type: raw
        default: 1800
        description: How long to wait for a node to empty, and for it to be ready again, in seconds
          or as V(2h).
      gpu_maintenance_max_failures:
        type: raw
        default: 0
        description: How many nodes may fail in a run before no more are drained.
      gpu_maintenance_reason:
        type: raw
        description: A ticket or a note, for the scheduler's reason and the maintenance record.
      gpu_maintenance_evict_jobs:
        type: raw
        default: false
        description: V(true) evicts the pods that run to completion, rather than wait for them.
      gpu_maintenance_services:
        type: raw
        default: []
        description: systemd services to keep stopped while the node is drained, besides
          C(gpuagent), C(amd-metrics-exporter) and C(amd-k8s-device-plugin).
      gpu_maintenance_acceptance:
        type: raw
        description: V(true) gives a node back only after a HIP kernel has run on each GPU. Unset, it
          is on where C(gpu_acceptance_burn_in) is set, and the node must then pass that burn-in.
      gpu_maintenance_reboot:
        type: raw
        default: false
        description: V(true) lets the playbook C(gpufleet.node.maintain) reboot a node where that is
          due, and V(always) reboots each one. Either lets C(gpufleet.node.repair) reboot.
      gpu_maintenance_tasks:
        type: raw
        description: For C(gpufleet.node.maintain), a file of your tasks, to run on each empty node.
      gpu_maintenance_patch:
        type: raw
        default: false
        description: V(true) lets C(gpufleet.node.maintain) upgrade the distribution's packages.
      gpu_maintenance_force:
        type: raw
        default: false
        description: V(true) also evicts pods that no controller would start again.
      gpu_maintenance_delete_emptydir_data:
        type: raw
        default: false
        description: V(true) also evicts pods with an emptyDir volume, such as one for C(/dev/shm).
      gpu_maintenance_slurm_node:
        type: raw
        description: The host's C(NodeName). Unset, it is looked up by the host's name.
      gpu_sysroot: {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: {type: raw, description: See the role C(amd_gpu).}
      amd_gpu_models: {type: raw, description: See the role C(amd_gpu).}
      gpu_health_ignore: {type: raw, description: See the role C(gpu_health).}
