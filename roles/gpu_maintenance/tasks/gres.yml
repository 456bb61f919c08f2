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

- name: Update the cluster
  when: __gpu_maintenance_gres['update'] | length > 0
  throttle: 1
  block:
    - name: Update the node's line in slurm.conf
      ansible.builtin.replace:
        path: /etc/slurm/slurm.conf
        regexp: ^(NodeName={{ __gpu_host['scheduler']['slurm']['name'] | regex_escape }} (?:.* )?Gres=)\S+
        replace: \g<1>{{ __gpu_maintenance_gres['update'] }}
      delegate_to: "{{ item }}"
      loop: "{{ [inventory_hostname, slurm_controller] | unique }}"
      register: __gpu_gres_line

    - name: Restart slurmctld, which jobs outlive
      ansible.builtin.systemd_service:
        name: slurmctld
        state: restarted
      delegate_to: "{{ slurm_controller }}"
      register: __gpu_controller

    - name: Keep the node drained until the controller knows
      ansible.builtin.fail:
        msg: "{{ slurm_controller }} or this host did not answer, so slurm.conf may be out of date."
      when: __gpu_controller is unreachable or __gpu_gres_line is unreachable

- name: Run slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    state: "{{ 'restarted' if __gpu_maintenance_gres['is_stale'] else 'started' }}"
  when: __gpu_maintenance_gres['is_stale'] or __gpu_maintenance_gres['manages_slurmd']
