---
# The node is already out of service, so a failure here must not cost the run its table.
- name: Keep the node drained, and say why  # noqa: ignore-errors
  ignore_errors: true
  block:
    - name: Write the reason on the Node
      gpufleet.node.gpu_kubernetes_node:
        name: "{{ __gpu_maintenance_roll['node'] }}"
        kubeconfig: "{{ __gpu_maintenance_settings['cluster']['kubeconfig'] }}"
        context: "{{ __gpu_maintenance_settings['cluster']['context'] | default(omit, true) }}"
        state: drained
        evict: none
        reason: "{{ __gpu_maintenance_roll['reason'] }}"
      when: __gpu_maintenance_settings['drain'] == 'kubernetes'

    - name: Give Slurm the reason
      gpufleet.node.slurm_node:
        name: "{{ __gpu_maintenance_roll['node'] }}"
        state: drained
        wait: false
        reason: "{{ __gpu_maintenance_roll['reason'] }}"
      when: __gpu_maintenance_settings['drain'] == 'slurm'

    - name: Start the daemons again, as they may be what watches the node
      gpufleet.node._gpu_services:
