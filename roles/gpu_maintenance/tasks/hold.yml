---
# The node is already out of service, so a failure here must not cost the run its table.
- name: Keep the node drained, and say why  # noqa: ignore-errors
  gpufleet.node._roll:
    step: hold
  register: __gpu_roll
  ignore_errors: true
