---
- name: Install and build on the builder
  ansible.builtin.include_tasks: builder.yml
  when: inventory_hostname == spack_builder

- name: Check the result
  gpufleet.node._spack_plan:
    verify: true
  module_defaults:
    gpufleet.node._spack_plan: "{{ __spack_request }}"
  when:
    - not ansible_check_mode
    - not __spack_plan.installed or __spack_plan.unbuilt | default([]) | length > 0

- name: Give every login shell Spack
  ansible.builtin.template:
    src: profile.sh.j2
    dest: /etc/profile.d/spack.sh
    owner: root
    group: root
    mode: "0644"
