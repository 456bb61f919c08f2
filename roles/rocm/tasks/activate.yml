---
- name: See what the packages have left to do
  ansible.builtin.import_tasks: look.yml

- name: Write the linker path and PATH
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.content }}"
    owner: root
    group: root
    mode: "{{ item.mode }}"
  loop: "{{ __rocm_state.files }}"
  loop_control:
    label: "{{ item.path }}"

- name: Remove the linker path and PATH
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ __rocm_state.obsolete_files }}"

- name: Change the links and read the result back
  when: not ansible_check_mode
  block:
    # Left to itself, the alternative follows the newest release rather than the pinned one.
    - name: Select the pinned release
      ansible.builtin.command:
        argv: "{{ ['update-alternatives'] + actions[item.1] }}"
      vars:
        actions:
          register: [--install, "{{ item.0.path }}", "{{ item.0.name }}", "{{ item.0.target }}", "1"]
          select: [--set, "{{ item.0.name }}", "{{ item.0.target }}"]
      loop: "{{ __rocm_state.links | product(['register', 'select']) | list }}"
      loop_control:
        label: "{{ item.1 }} {{ item.0.target }}"
      changed_when: true

    - name: Restore links that were replaced by hand
      ansible.builtin.file:
        path: "{{ item.path }}"
        src: /etc/alternatives/{{ item.name }}
        state: link
        force: true
        follow: false
      loop: "{{ __rocm_state.links }}"
      loop_control:
        label: "{{ item.path }}"

    - name: Refresh the linker's cache
      ansible.builtin.command: /sbin/ldconfig
      changed_when: __rocm_state.drift | length > 0

    - name: Read the result back
      ansible.builtin.include_tasks: verify.yml
