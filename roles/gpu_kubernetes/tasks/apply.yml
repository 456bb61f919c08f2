---
- name: Label Nodes and deploy device plugins  # noqa: run-once[task]
  gpufleet.node._fleet:
    step: clusters
  run_once: true
  register: __gpu_cluster

- name: Say how the host stands
  gpufleet.node._fleet:
    step: outcome
    given: {steps: ["{{ __gpu_cluster }}"]}
