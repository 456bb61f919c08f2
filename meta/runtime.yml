---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    # These change a host, so the way is cleared first.
    gpu_partition: {action_plugin: gpufleet.node._apply}
    rocm_release: {action_plugin: gpufleet.node._apply}
    # Without this, ansible-core 2.16 warns as it looks for an action plugin of such a name.
    _step: {action_plugin: ansible.builtin.normal}
