---
argument_specs:
  main:
    short_description: Take sick AMD GPUs out of service
    description:
      - >-
        Checks the GPUs, and with C(gpu_health_enabled) installs C(gpu-health) and a timer that
        runs it. That remembers faults, and keeps a sick node out of Slurm or Kubernetes until it
        is well.
      - >-
        The checks, the metric and the use with Kubernetes are described in the collection's
        C(docs/reference/health.md).
    options:
      gpu_health_enabled:
        description: >-
          V(true) installs the check. V(false) removes it, lifts a drain of its making, and keeps
          its findings out of the report. Left unset, the GPUs are checked and nothing is changed.
        type: raw
      gpu_health_interval:
        description: The time between checks, from 10 to 3600 seconds. V(90s) and V(5m) work too.
        type: raw
        default: 60
      gpu_health_ignore:
        description: >-
          Kinds of finding, and PCI addresses in quotes, that do not count against the host.
        type: raw
        default: []
      gpu_health_slurm:
        description: >-
          Whether to drain and resume the node, on a host that has slurmd. V(false) also lifts a
          drain that the check has made.
        type: raw
        default: true
      gpu_health_kubernetes:
        description: >-
          Whether to cordon the host's own Node, on a host that has a kubelet. V(false) also lifts
          a cordon that the check has made.
        type: raw
        default: true
      gpu_health_max_drained:
        description: >-
          How many of Slurm's GPU nodes inferred faults may take out, as a number or a share. It
          is never less than one.
        type: raw
        default: 10%
      is_kubernetes_node:
        description: V(true) asks for a notice if the kubelet's credentials cannot be found.
        type: raw
      gpu_expected_gpus:
        description: >-
          How many GPUs the host must have. Without it, one that was gone before the check was
          installed is not missed. Left unset, the installed check keeps the count that it has. V(0) clears it.
        type: raw
      gpu_sysroot:
        description: The folder under which the check reads C(sys/). Unset, it is C(/).
        type: str
      gpu_vendor:
        description: Overrides the detected vendor, as in the role C(amd_gpu).
        type: str
      amd_gpu_models:
        description: More rows for the table of models, as in the role C(amd_gpu).
        type: list
        elements: dict
    examples: |
      - name: Drain a node that has a sick GPU, or fewer than eight
        hosts: gpu_nodes
        become: true
        roles:
          - role: gpufleet.node.gpu_health
            gpu_health_enabled: true
            gpu_expected_gpus: 8
