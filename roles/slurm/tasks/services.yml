---
# Not handlers: those are lost when a run is cut short, and a stale daemon is found by its age.
- name: Run munge
  ansible.builtin.systemd_service:
    name: munge
    enabled: true
    state: >-
      {{ 'restarted' if __slurm_key_made is changed or __slurm_key_copied is changed
         or 'munge' in __slurm_steps.restart else 'started' }}

- name: Run slurmdbd and its database
  gpufleet.node._slurm_accounting:
    enabled: true
  any_errors_fatal: true
  register: __slurm_accounting
  when: __slurm_steps.accounting == 'on'

- name: Run slurmctld
  ansible.builtin.systemd_service:
    name: slurmctld
    enabled: true
    state: >-
      {{ 'restarted' if __slurm_conf is changed or __slurm_cloud_gres is changed or __slurm_accounting is changed
         or 'slurmctld' in __slurm_steps.restart else 'started' }}
  when: __slurm_is_controller | bool

- name: Wait until slurmctld answers
  gpufleet.node._slurm_ready:
  any_errors_fatal: true
  when: __slurm_is_controller | bool and not ansible_check_mode

# Only now, so that the old slurmctld could hand over its last records.
- name: Stop slurmdbd, and keep its database
  gpufleet.node._slurm_accounting:
    enabled: false
  when: __slurm_steps.accounting == 'off'

- name: Run D-Bus, which slurmd needs under cgroup v2
  ansible.builtin.systemd_service:
    name: dbus
    state: started
  when: __slurm_steps.start_dbus

- name: Run slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    enabled: true
    daemon_reload: "{{ __slurm_node_files is changed }}"
    state: >-
      {{ 'restarted' if __slurm_conf is changed or __slurm_node_files is changed
         or 'slurmd' in __slurm_steps.restart else 'started' }}
  when: __slurm_is_compute | bool
