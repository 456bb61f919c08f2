---
# Those of every role that needs no tasks of its own.
- name: Make the planned changes
  gpufleet.node._apply:
    step: others
  register: __others_applied
