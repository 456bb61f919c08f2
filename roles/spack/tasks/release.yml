---
# The tree gets its name only when it is whole, so an interrupted run leaves nothing half done.
- name: Fetch {{ __spack_release.path }}
  vars:
    __spack_partial: "{{ __spack_release.path }}.partial"
  block:
    - name: Prepare an empty folder
      ansible.builtin.file:
        path: "{{ __spack_partial }}"
        state: "{{ item }}"
        mode: "0755"
      loop: [absent, directory]

    - name: Clone the release's tag
      ansible.builtin.git:
        repo: "{{ __spack_release.git }}"
        version: v{{ __spack_release.version }}
        dest: "{{ __spack_partial }}"
        depth: 1
        umask: "022"
      when: __spack_release.git | default('', true) | length > 0

    - name: Unpack the archive
      ansible.builtin.unarchive:
        src: "{{ __spack_release.archive }}"
        remote_src: true
        dest: "{{ __spack_partial }}"
        extra_opts: [--strip-components=1, --no-same-owner]
      when: __spack_release.archive | default('', true) | length > 0

    - name: Let every user read the tree, and only root change it
      ansible.builtin.file:
        path: "{{ __spack_partial }}"
        recurse: true
        follow: false
        mode: u=rwX,go=rX

    - name: Look at what arrived
      ansible.builtin.stat:
        path: "{{ __spack_partial }}/{{ __spack_release.proof }}"
      register: __spack_proof

    - name: Ask Spack for its version
      ansible.builtin.command:
        argv: ["{{ __spack_partial }}/bin/spack", --version]
      changed_when: false
      register: __spack_reported
      when: __spack_release.variable == 'spack' and __spack_proof.stat.exists

    - name: Check that it is the pinned release
      ansible.builtin.assert:
        that:
          - __spack_proof.stat.exists
          - __spack_reported is skipped or __spack_reported.stdout.split()[:1] == [__spack_release.version]
        fail_msg: >-
          {{ __spack_release.variable }}_source does not hold release {{ __spack_release.version }}:
          {{ 'it is ' ~ __spack_reported.stdout if __spack_reported is not skipped
             else 'it has no ' ~ __spack_release.proof }}.
          Correct the source or the version.
        quiet: true

    - name: Move the tree into place
      ansible.builtin.command:
        argv: [mv, --no-target-directory, "{{ __spack_partial }}", "{{ __spack_release.path }}"]
      changed_when: true
  always:
    - name: Remove what a failure left
      ansible.builtin.file:
        path: "{{ __spack_partial }}"
        state: absent
