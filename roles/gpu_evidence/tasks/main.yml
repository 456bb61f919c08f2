---
- name: Fetch the evidence
  gpufleet.node._fleet:
    step: evidence
  become: true
