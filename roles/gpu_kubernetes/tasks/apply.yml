---
- name: Label Nodes and deploy device plugins  # noqa: run-once[task]
  gpufleet.node._kubernetes_cluster:
  run_once: true
  register: __gpu_cluster

- name: Say how the host stands
  gpufleet.node._outcome:
    steps: ["{{ __gpu_cluster }}"]
