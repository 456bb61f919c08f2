---
- name: Verify that nothing is left to do
  gpufleet.node._plan:
  register: __gpu_host

- name: Say how the host stands
  gpufleet.node._outcome:
