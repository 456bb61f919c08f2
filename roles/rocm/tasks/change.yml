---
- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ __rocm_state.drift }}"
  changed_when: ansible_check_mode
  when: __rocm_state.drift | length > 0

- name: Install the tools that check AMD's signature
  ansible.builtin.include_role:
    name: gpufleet.node.common
    tasks_from: install_packages
  vars:
    common_packages: "{{ __rocm_state.tools }}"
    common_package_manager: "{{ __rocm_state.manager }}"
  when: __rocm_state.tools | length > 0

- name: Move the keys, sources and packages to the pin
  gpufleet.node._rocm_packages:
    settings: "{{ __rocm_settings }}"
    credentials: "{{ __rocm_credentials }}"
    devices: "{{ ansible_facts['gpu']['devices'] }}"
    keys_only: "{{ __rocm_steps | length == 0 }}"
  vars:
    __rocm_steps: "{{ __rocm_state.package_drift + __rocm_state.source_drift }}"
  register: __rocm_move
  when:
    - __rocm_steps | length > 0 or __rocm_state.key_expiring
    # Without the tools, check mode can show the plan but cannot rehearse it.
    - not ansible_check_mode or __rocm_state.tools | length == 0

- name: Make the release the one that is used
  ansible.builtin.include_tasks: activate.yml
  when: __rocm_state.drift | length > 0 or __rocm_move is changed

- name: Reboot into the new driver
  ansible.builtin.include_tasks: reboot.yml
  when: __rocm_state.reboot
