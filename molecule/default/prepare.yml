---
- name: Give the hosts what an operator's would have
  hosts: all
  gather_facts: false
  tasks:
    - name: Find the stand-in mirror  # noqa: run-once[task]
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -c
          - from rig import mirror; print(mirror.ensure("apt").folder)
        chdir: "{{ playbook_dir }}/../../tests"
      delegate_to: localhost
      run_once: true
      register: mirror
      changed_when: false

    - name: Copy the mirror
      ansible.builtin.command:
        argv: [podman, cp, "{{ mirror.stdout }}", "{{ rig_container }}:/srv/mirror"]
      delegate_to: localhost
      changed_when: true
      when: inventory_hostname in ['mirrored', 'kubernetes']

    - name: Offer the device plugin from a site repository
      ansible.builtin.copy:
        dest: /etc/apt/sources.list.d/site.list
        content: deb [trusted=yes] file:/srv/mirror/site/apt stable main
        mode: "0644"
      when: inventory_hostname == 'kubernetes'

    - name: Create a user
      ansible.builtin.user:
        name: alice
      when: inventory_hostname == 'compute'

    - name: Mark the moment before the first run
      ansible.builtin.file:
        path: /run/prepared
        state: touch
        mode: "0644"
