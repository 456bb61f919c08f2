---
- name: Install Prometheus's Python client
  when: __rocm_exporter_plan.packages | length > 0
  block:
    - name: Install the distribution's package
      ansible.builtin.include_role:
        name: gpufleet.node.common
        tasks_from: install_packages
      vars:
        common_packages: "{{ __rocm_exporter_plan.packages }}"
        common_package_manager: "{{ __rocm_exporter_plan.package_manager }}"
  rescue:
    - name: Say where the package comes from
      ansible.builtin.fail:
        msg: >-
          The exporter needs {{ __rocm_exporter_plan.packages | join(', ') }}, which is in
          Debian's main, Ubuntu's universe and EPEL. Enable that repository, or set
          rocm_exporter_enabled to false. {{ ansible_failed_result.msg | default('') }}
          {{ ansible_failed_result.failures | default([]) | join(' ') }}

- name: Stop the old units
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: "{{ 'stopped' if __rocm_exporter_plan.booted else omit }}"
    enabled: false
  loop: "{{ __rocm_exporter_plan.stop }}"

- name: Remove what is left over
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __rocm_exporter_plan.remove }}"

- name: Create the folder for the metrics
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: root
    group: root
    mode: "0755"
  loop: "{{ __rocm_exporter_plan.folders }}"

- name: Install the exporter's library
  gpufleet.node._exporter_library:
  when: __rocm_exporter_plan.library

- name: Write the program and its units
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.content }}"
    owner: root
    group: root
    mode: "{{ item.mode }}"
  loop: "{{ __rocm_exporter_plan.files }}"
  loop_control:
    label: "{{ item.path }}"

- name: Start the exporter and read it back
  ansible.builtin.include_tasks: start.yml
  when: not ansible_check_mode

# systemd cannot be asked about units that check mode has not written.
- name: Show why the exporter would change
  ansible.builtin.debug:
    msg: "{{ __rocm_exporter_plan.reasons }}"
  changed_when: true
  when: ansible_check_mode
