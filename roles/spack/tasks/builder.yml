---
- name: Install Spack's prerequisites
  gpufleet.node._step:
    step: packages
    given: {names: "{{ __spack_plan.missing_packages }}"}
  when: __spack_plan.missing_packages | length > 0

- name: Fetch Spack and its recipes
  ansible.builtin.include_tasks: release.yml
  loop: "{{ __spack_plan.missing_releases }}"
  loop_control:
    loop_var: __spack_release
    label: "{{ __spack_release.path }}"
  when: not ansible_check_mode

# It would end by writing its lock files, which would then pass for the new configuration's.
- name: Wait for the build that is under way  # noqa: command-instead-of-module
  ansible.builtin.command: systemctl start spack-build.service
  async: 604800
  poll: 5
  changed_when: false
  failed_when: false
  when: __spack_plan.building and not ansible_check_mode

# Before the configuration is written, so that an interrupted run cannot lose the difference.
- name: Date the outdated lock files to 1970, which has the build solve them anew
  ansible.builtin.command:
    argv: [touch, --no-create, --date=@0, "{{ item.lock }}"]
  changed_when: true
  loop: "{{ __spack_plan.outdated }}"
  loop_control:
    label: "{{ item.environment }}: {{ item.reason }}"

- name: Write the configuration, the environments, and the build's scripts and unit
  gpufleet.node._step:
    step: files
    given: {files: "{{ __spack_plan.drifted_files + __spack_own_files }}"}
  vars:
    __spack_own_files:
      - path: /usr/local/sbin/spack-build
        content: "{{ lookup('ansible.builtin.template', 'spack-build.j2') }}"
        mode: "0755"
      - path: /usr/local/sbin/spack-install-aocc
        content: "{{ lookup('ansible.builtin.template', 'spack-install-aocc.j2') }}"
        mode: "0755"
      - path: /etc/systemd/system/spack-build.service
        content: "{{ lookup('ansible.builtin.template', 'spack-build.service.j2') }}"

- name: Build
  ansible.builtin.include_tasks: build.yml
  when: __spack_plan.unbuilt | length > 0

- name: Show what a real run would fetch
  ansible.builtin.debug:
    msg: Would fetch {{ __spack_plan.missing_releases | map(attribute='path') | join(', ') }}
  changed_when: true
  when: ansible_check_mode and __spack_plan.missing_releases | length > 0
