---
- name: Note what each host needs
  gpufleet.node._fleet:
    step: mirror_needs
  register: __rocm_mirror_copy_needs
  no_log: true  # The origin may hold a password. The next task reports any refusal.

- name: Copy it from the origin
  gpufleet.node._fleet:
    step: mirror_copy
  run_once: true  # noqa: run-once[task]
