---
- name: Check that the builder is in the inventory
  ansible.builtin.assert:
    that: spack_builder in groups['all']
    fail_msg: spack_builder is {{ spack_builder }}. Set it to the name of an inventory host.
    quiet: true

- name: Look at the host
  gpufleet.node._step:
    step: spack
    given: "{{ __spack_request | combine({'settings_only': __spack_settings_only | default(false)}) }}"
  register: __spack_plan

- name: Look again with the hosts' GPUs, if the builder has ROCm
  ansible.builtin.include_tasks: gpus.yml
  when: hostvars[spack_builder]['__spack_plan']['needs_gpus'] | default(false)
