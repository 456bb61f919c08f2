---
- name: Look for jobs, as the plan may be old by now
  gpufleet.node._roll:
    step: jobs
    given: {node: "{{ __gpu_host['scheduler']['slurm']['name'] }}"}
  register: __gpu_last_look
  when: __gpu_maintenance_gres['is_stale']

- name: Refuse to abort jobs
  ansible.builtin.fail:
    msg: >-
      The GPUs differ from gres.conf, and changing that would abort {{ __gpu_last_look['jobs'] | join(', ') }}.
      Let them end under gpu_drain: slurm, and run again.
  when: __gpu_last_look['jobs'] | default([]) | length > 0

# Otherwise it reports its old GPUs to the restarted controller.
- name: Stop slurmd while its GPUs change
  ansible.builtin.systemd_service:
    name: slurmd
    state: stopped
  when: __gpu_maintenance_gres['update'] | length > 0

- name: Write gres.conf
  ansible.builtin.copy:
    content: "{{ __gpu_maintenance_gres['content'] }}"
    dest: "{{ __gpu_maintenance_gres['path'] }}"
    owner: root
    group: root
    mode: "0644"
  when: __gpu_maintenance_gres['is_stale']

- name: Leave a slurm.conf of the site's own to the site
  ansible.builtin.fail:
    msg: "{{ __gpu_maintenance_gres['obstacle'] }}"
  when: __gpu_maintenance_gres['obstacle'] | length > 0

# Included, as Ansible resolves a skipped task's delegate too, and slurm_controller may be unset.
- name: Update the cluster
  ansible.builtin.include_tasks:
    file: gres_cluster.yml
    apply: {throttle: 1, tags: always}
  when: __gpu_maintenance_gres['update'] | length > 0

- name: Run slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    state: "{{ 'restarted' if __gpu_maintenance_gres['is_stale'] else 'started' }}"
  when: __gpu_maintenance_gres['is_stale'] or __gpu_maintenance_gres['manages_slurmd']
