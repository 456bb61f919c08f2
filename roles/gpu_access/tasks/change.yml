---
# A new node is when its repositories were last changed; a converged one is not asked again.
- name: Refresh the package index, to see whether it offers the device plugin
  ansible.builtin.command:
    argv: "{{ ['apt-get', 'update'] if __gpu_access_state.manager == 'apt' else ['dnf', 'makecache'] }}"
  changed_when: false
  when: >-
    __gpu_access_state.plugin == 'unknown'
    or (__gpu_access_state.plugin == 'not offered' and __gpu_access_rules_differ | bool)

- name: Write the udev rules
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.content }}"
    owner: root
    group: root
    mode: "{{ item.mode }}"
  loop: "{{ __gpu_access_state.write }}"
  loop_control:
    label: "{{ item.path }}"

- name: Remove the udev rules
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __gpu_access_state.remove }}"

- name: Apply the rules to the live device nodes
  ansible.builtin.include_tasks: udev.yml
  when:
    - __gpu_access_state.udev_runs
    - __gpu_access_rules_differ | bool or __gpu_access_state.wrong_nodes | length > 0

- name: Create the device groups
  ansible.builtin.group:
    name: "{{ item }}"
    system: true
  loop: "{{ __gpu_access_state.missing_groups }}"

# Unlike ansible.builtin.user, gpasswd also takes accounts from LDAP, and never creates one.
- name: Add users to the device groups
  ansible.builtin.command:
    argv: [gpasswd, --add, "{{ item.user }}", "{{ item.group }}"]
  loop: "{{ __gpu_access_state.joins }}"
  register: __gpu_access_joining
  changed_when: true

- name: Show the users to add
  ansible.builtin.debug:
    msg: Would add {{ item.user }} to {{ item.group }}
  loop: "{{ __gpu_access_state.joins if ansible_check_mode else [] }}"
  changed_when: true

- name: Read the result back
  ansible.builtin.import_tasks: look.yml

- name: Install the device plugin
  ansible.builtin.include_role:
    name: gpufleet.node.common
    tasks_from: install_packages
  vars:
    common_packages: ["{{ gpu_access_device_plugin_package | trim }}"]
    common_package_manager: "{{ __gpu_access_state.manager }}"
  when: __gpu_access_state.plugin == 'offered'
