---
__slurm_nodes: "{{ slurm_partitions | map(attribute='nodes', default=[]) | flatten }}"
__slurm_is_controller: "{{ inventory_hostname == slurm_controller }}"
__slurm_is_compute: "{{ inventory_hostname in __slurm_nodes }}"
__slurm_planned: "{{ __slurm_cluster.plan.state }}"
__slurm_member:
  name: "{{ inventory_hostname }}"
  controller: "{{ __slurm_is_controller }}"
  gpu: "{{ ansible_facts['gpu'] if __slurm_is_compute | bool else {} }}"
  cgroups: "{{ slurm_cgroups }}"
  accounting: "{{ slurm_accounting | default(none) }}"
  cgroup_settings: "{{ slurm_cgroup_settings | gpufleet.node._slurm_as_meant }}"
  node_settings: "{{ slurm_node_settings | gpufleet.node._slurm_as_meant }}"
  definition: >-
    {{ [slurm_controller, slurm_partitions, slurm_settings, slurm_cgroups, slurm_accounting | default(none)]
       | to_json | hash }}
__slurm_start_path: "{{ [inventory_dir | default('.'), slurm_cloud_start_program | default('', true)] | path_join }}"
__slurm_stop_path: "{{ [inventory_dir | default('.'), slurm_cloud_stop_program | default('', true)] | path_join }}"
__slurm_cloud_request:
  settings:
    partitions: "{{ slurm_partitions | gpufleet.node._slurm_as_meant }}"
    slurm_conf: "{{ __slurm_planned.content }}"
    start_program: "{{ lookup('ansible.builtin.file', __slurm_start_path, rstrip=false) if __slurm_start_path is file else '' }}"
    stop_program: "{{ lookup('ansible.builtin.file', __slurm_stop_path, rstrip=false) if __slurm_stop_path is file else '' }}"
    folder: "{{ slurm_cloud_folder }}"
    packages: "{{ slurm_cloud_packages }}"
    setup: "{{ slurm_cloud_setup }}"
    cgroups: "{{ slurm_cgroups | bool }}"
    cgroup_settings: "{{ slurm_cgroup_settings | gpufleet.node._slurm_as_meant }}"
    shares: "{{ shared_storage_shares | default([], true) }}"
    networks: "{{ shared_storage_networks | default([]) }}"
  detection:
    sysroot: "{{ gpu_sysroot | default('/', true) }}"
    models: "{{ amd_gpu_models | default([], true) }}"
