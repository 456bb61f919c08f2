---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    # These change a host, so the way is cleared first.
    _gpu_access: {action_plugin: gpufleet.node._guarded}
    _gpu_health: {action_plugin: gpufleet.node._guarded}
    _rocm_exporter: {action_plugin: gpufleet.node._guarded}
    gpu_partition: {action_plugin: gpufleet.node._guarded}
    rocm_release: {action_plugin: gpufleet.node._guarded}
    # Without these, ansible-core 2.16 warns as it looks for an action plugin of such a name.
    _gpu_acceptance: {action_plugin: ansible.builtin.normal}
    _maintenance: {action_plugin: ansible.builtin.normal}
    _munge_key: {action_plugin: ansible.builtin.normal}
    _openfoam_test: {action_plugin: ansible.builtin.normal}
    _plans: {action_plugin: ansible.builtin.normal}
    _shared_storage: {action_plugin: ansible.builtin.normal}
    _slurm_accounting: {action_plugin: ansible.builtin.normal}
    _slurm_cloud: {action_plugin: ansible.builtin.normal}
    _slurm_cluster: {action_plugin: ansible.builtin.normal}
    _slurm_gres: {action_plugin: ansible.builtin.normal}
    _slurm_host: {action_plugin: ansible.builtin.normal}
    _slurm_ready: {action_plugin: ansible.builtin.normal}
    _spack_plan: {action_plugin: ansible.builtin.normal}
