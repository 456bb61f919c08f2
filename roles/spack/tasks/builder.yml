---
- name: Install Spack's prerequisites
  ansible.builtin.include_role:
    name: gpufleet.node.common
    tasks_from: install_packages
  vars:
    common_packages: "{{ __spack_plan.missing_packages }}"
    common_package_manager: "{{ __spack_plan.manager }}"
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

- name: Make the folders of the configuration and the environments
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: "{{ __spack_plan.drifted_files | map(attribute='path') | map('dirname') | unique | list }}"

- name: Write the configuration and the environments
  ansible.builtin.copy:
    content: "{{ item.content }}"
    dest: "{{ item.path }}"
    owner: root
    group: root
    mode: "0644"
  loop: "{{ __spack_plan.drifted_files }}"
  loop_control:
    label: "{{ item.path }}"

- name: Write the build's scripts and unit
  ansible.builtin.template:
    src: "{{ item.path | basename }}.j2"
    dest: "{{ item.path }}"
    owner: root
    group: root
    mode: "{{ item.mode }}"
  loop:
    - {path: /usr/local/sbin/spack-build, mode: "0755"}
    - {path: /usr/local/sbin/spack-install-aocc, mode: "0755"}
    - {path: /etc/systemd/system/spack-build.service, mode: "0644"}
  loop_control:
    label: "{{ item.path }}"

- name: Build
  ansible.builtin.include_tasks: build.yml
  when: __spack_plan.unbuilt | length > 0

- name: Show what a real run would fetch
  ansible.builtin.debug:
    msg: Would fetch {{ __spack_plan.missing_releases | map(attribute='path') | join(', ') }}
  changed_when: true
  when: ansible_check_mode and __spack_plan.missing_releases | length > 0
