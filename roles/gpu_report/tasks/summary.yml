---
- name: Show the fleet  # noqa: run-once[task]
  gpufleet.node._fleet:
    step: summary
    given: {report: true}
  run_once: true
  tags: always
