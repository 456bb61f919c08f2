---
- name: Check that the controller and the nodes are in the inventory
  ansible.builtin.assert:
    that: __slurm_strangers | length == 0
    fail_msg: >-
      slurm_controller and slurm_partitions take the names of inventory hosts.
      These are not: {{ __slurm_strangers | join(', ') }}.
    quiet: true
  vars:
    __slurm_strangers: "{{ ([slurm_controller] + __slurm_nodes) | difference(groups['all']) }}"

- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
  when: __slurm_is_compute | bool

- name: Plan gres.conf
  gpufleet.node._slurm_gres:
    gpu: "{{ ansible_facts['gpu'] }}"
    name: "{{ inventory_hostname }}"
    path: /etc/slurm/gres.conf
  register: __slurm_gres
  when: __slurm_is_compute | bool

- name: Look at the host
  gpufleet.node._slurm_host:
    name: "{{ inventory_hostname }}"
    controller: "{{ __slurm_is_controller }}"
    compute: "{{ __slurm_is_compute }}"
    gres: "{{ __slurm_gres.gres | default(omit, true) }}"
    cgroups: "{{ slurm_cgroups }}"
    cgroup_settings: "{{ slurm_cgroup_settings }}"
    node_settings: "{{ slurm_node_settings }}"
    definition: >-
      {{ [slurm_controller, slurm_partitions, slurm_settings, slurm_cgroups] | to_json | hash }}
  register: __slurm_host

# Delegated, so that the controller's file is read when --limit leaves the controller out.
- name: Plan slurm.conf  # noqa: run-once[task]
  gpufleet.node._slurm_cluster:
    controller: "{{ slurm_controller }}"
    members: "{{ ansible_play_batch | map('extract', hostvars, ['__slurm_host', 'member']) | list }}"
    partitions: "{{ slurm_partitions }}"
    settings: "{{ slurm_settings }}"
    cgroups: "{{ slurm_cgroups }}"
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  register: __slurm_cluster
