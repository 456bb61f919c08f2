---
- name: Show the fleet  # noqa: run-once[task]
  gpufleet.node._summary:
    report: true
  run_once: true
  tags: always
