---
- name: Install and build on the builder
  ansible.builtin.include_tasks: builder.yml
  when: inventory_hostname == spack_builder

- name: Check the result
  gpufleet.node._step:
    step: spack
    given: "{{ __spack_request | combine({'verify': true}) }}"
  when:
    - not ansible_check_mode
    - not __spack_plan.installed or __spack_plan.unbuilt | default([]) | length > 0

- name: Give every login shell Spack
  gpufleet.node._step:
    step: files
    given:
      files:
        - path: /etc/profile.d/spack.sh
          content: "{{ lookup('ansible.builtin.template', 'profile.sh.j2') }}"
