---
# Not handlers: those are lost when a run is cut short, and a stale daemon is found by its age.
- name: Run munge
  ansible.builtin.systemd_service:
    name: munge
    enabled: true
    state: >-
      {{ 'restarted' if __slurm_key_made is changed or __slurm_key_copied is changed
         or 'munge' in __slurm_host.stale_units else 'started' }}

- name: Run slurmctld
  ansible.builtin.systemd_service:
    name: slurmctld
    enabled: true
    state: >-
      {{ 'restarted' if __slurm_conf is changed
         or 'slurmctld' in __slurm_host.stale_units else 'started' }}
  when: __slurm_is_controller | bool

- name: Wait until slurmctld answers
  gpufleet.node._slurm_ready:
  any_errors_fatal: true
  when: __slurm_is_controller | bool and not ansible_check_mode

- name: Run slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    enabled: true
    daemon_reload: "{{ __slurm_node_files is changed }}"
    state: >-
      {{ 'restarted' if __slurm_conf is changed or __slurm_node_files is changed
         or 'slurmd' in __slurm_host.stale_units else 'started' }}
  when: __slurm_is_compute | bool
