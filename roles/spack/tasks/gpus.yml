---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Look at the host, knowing the gfx targets
  gpufleet.node._step:
    step: spack
    given: "{{ __spack_request }}"
  register: __spack_plan
