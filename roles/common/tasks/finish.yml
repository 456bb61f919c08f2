---
- name: Verify that nothing is left to do
  gpufleet.node._plan:
    step: verify
  register: __gpu_host

- name: Say how the host stands
  gpufleet.node._fleet:
    step: outcome
