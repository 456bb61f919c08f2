---
- name: Wait for the other nodes that are at slurm.conf
  gpufleet.node._roll:
    step: floor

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
