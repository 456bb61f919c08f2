---
- name: Show what a real run would build
  ansible.builtin.debug:
    msg: >-
      {{ (['Would build ' ~ __spack_plan.unbuilt | join(', ')]
          + __spack_plan.outdated | map(attribute='reason') | list
          + __spack_plan.broken | map(attribute='fault') | list) | join('; ') }}
  changed_when: true
  when: ansible_check_mode

- name: Build under systemd, where a lost connection does not reach
  when: not ansible_check_mode
  block:
    - name: Name the packages to build again
      ansible.builtin.copy:
        content: |
          {% for package in __spack_plan.broken %}
          {{ package.environment }} {{ package.hash }}
          {% endfor %}
        dest: /run/spack-build.again
        mode: "0600"
      when: __spack_plan.broken | length > 0

    # systemctl waits for a build that is already under way. The systemd module would not.
    - name: Build, with the log in /var/log/spack.log  # noqa: command-instead-of-module
      ansible.builtin.command: systemctl start spack-build.service
      async: 604800
      poll: 2
      changed_when: true
  rescue:
    - name: Read the end of the log
      ansible.builtin.command: tail --lines=40 /var/log/spack.log
      changed_when: false
      register: __spack_log

    - name: Show why the build failed
      ansible.builtin.fail:
        msg: "{{ ['The build did not finish. /var/log/spack.log ends:'] + __spack_log.stdout_lines }}"
