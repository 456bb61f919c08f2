---
- name: Remember which nodes are wrong
  ansible.builtin.set_fact:
    __gpu_access_wrong_before: "{{ __gpu_access_state.wrong_nodes }}"

- name: Reload the rules and replay the devices' arrival
  ansible.builtin.command: "{{ item }}"
  loop:
    - udevadm control --reload
    # On a change event, udev would leave a node at the mode that a removed rule gave it.
    - >-
      udevadm trigger --settle --action=add
      --subsystem-match=kfd --subsystem-match=drm --sysname-match=kfd --sysname-match=renderD*
  changed_when: false

- name: Read the modes back
  ansible.builtin.import_tasks: look.yml

- name: Check the device nodes
  ansible.builtin.assert:
    that: not __gpu_access_must_open or ansible_check_mode or __gpu_access_state.wrong_nodes | length == 0
    fail_msg: >-
      The rules are in place, but {{ __gpu_access_state.wrong_nodes | join(', ') }} did not get mode
      0666. A later udev rule overrides them; `udevadm test` on the device shows which.
    quiet: true
  vars:
    __gpu_access_must_open: "{{ __gpu_access_kubernetes == 'on' }}"
  changed_when: >-
    __gpu_access_state.wrong_nodes != __gpu_access_wrong_before
    or (ansible_check_mode and __gpu_access_must_open and __gpu_access_wrong_before | length > 0)
