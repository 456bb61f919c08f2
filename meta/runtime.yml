---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    # Without these, ansible-core 2.16 warns as it looks for an action plugin of such a name.
    _exporter_library: {action_plugin: ansible.builtin.normal}
    _exporter_plan: {action_plugin: ansible.builtin.normal}
    _gpu_access_info: {action_plugin: ansible.builtin.normal}
    _kubernetes_host: {action_plugin: ansible.builtin.normal}
    _munge_key: {action_plugin: ansible.builtin.normal}
    _openfoam_test: {action_plugin: ansible.builtin.normal}
    _report_info: {action_plugin: ansible.builtin.normal}
    _rocm_info: {action_plugin: ansible.builtin.normal}
    _rocm_packages: {action_plugin: ansible.builtin.normal}
    _slurm_cluster: {action_plugin: ansible.builtin.normal}
    _slurm_gres: {action_plugin: ansible.builtin.normal}
    _slurm_host: {action_plugin: ansible.builtin.normal}
    _slurm_ready: {action_plugin: ansible.builtin.normal}
    _spack_plan: {action_plugin: ansible.builtin.normal}
