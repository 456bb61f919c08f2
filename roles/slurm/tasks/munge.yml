---
- name: Make the munge key if the controller has none
  gpufleet.node._munge_key:
  register: __slurm_key_made
  when: __slurm_is_controller | bool

- name: Read the controller's munge key  # noqa: run-once[task]
  ansible.builtin.slurp:
    src: /etc/munge/munge.key
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  no_log: true
  register: __slurm_key
  # A dry run may not have made one.
  failed_when: __slurm_key.content is undefined and not ansible_check_mode

- name: Install the controller's munge key
  gpufleet.node._munge_key:
    key: "{{ __slurm_key.content | default(omit) }}"
  no_log: true
  register: __slurm_key_copied
  when: not __slurm_is_controller | bool
