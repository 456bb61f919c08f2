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

- name: Look at the host
  gpufleet.node._slurm_host:
    name: "{{ inventory_hostname }}"
    controller: "{{ __slurm_is_controller }}"
    gpu: "{{ ansible_facts['gpu'] if __slurm_is_compute | bool else omit }}"
    cgroups: "{{ slurm_cgroups }}"
    accounting: "{{ slurm_accounting | default(none) }}"
    cgroup_settings: "{{ slurm_cgroup_settings | gpufleet.node._slurm_as_meant }}"
    node_settings: "{{ slurm_node_settings | gpufleet.node._slurm_as_meant }}"
    definition: >-
      {{ [slurm_controller, slurm_partitions, slurm_settings, slurm_cgroups, slurm_accounting | default(none)]
         | to_json | hash }}
  register: __slurm_host

- name: Plan the cluster
  ansible.builtin.import_tasks: cluster.yml

- name: Check the nodes on demand  # noqa: run-once[task]
  gpufleet.node._slurm_cloud:
    settings_only: "{{ __slurm_settings_only | default(false) }}"
  module_defaults:
    gpufleet.node._slurm_cloud: "{{ __slurm_cloud_request }}"
  check_mode: true
  diff: false
  changed_when: false
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  when: __slurm_cluster.cloud
