---
- name: Check a node that was drained
  when: __gpu_maintenance_roll['returns']
  block:
    - name: Start the daemons again
      gpufleet.node._gpu_services:
      register: __gpu_unpaused

    - name: Check the GPUs' health
      gpufleet.node.gpu_health:
        sysroot: "{{ gpu_sysroot | default('/', true) }}"
        expected_gpus: "{{ __gpu_maintenance_roll['expected_gpus'] }}"
        ignore: "{{ gpu_health_ignore | default(omit, true) }}"
      register: __gpu_health

    - name: Keep a sick node out of service
      ansible.builtin.fail:
        msg: >-
          {{ __gpu_health['findings'] | default([]) | map(attribute='message') | join(' ')
             or __gpu_health['errors'] | default([]) | join(' ') or 'The host did not answer.' }}
      when: __gpu_unpaused is unreachable or not __gpu_health['healthy'] | default(false)

    - name: Run a kernel on each GPU
      ansible.builtin.include_role:
        name: gpufleet.node.gpu_acceptance
        tasks_from: run
        apply: {tags: always}
      when: __gpu_maintenance_settings['acceptance']

    - name: Keep an unproven node out of service
      ansible.builtin.fail:
        msg: The host did not answer during the acceptance run.
      when: __gpu_maintenance_settings['acceptance'] and __gpu_acceptance is unreachable

- name: Restart the device plugin, and label the Node
  gpufleet.node._kubernetes_follow:

- name: Tell Slurm of other GPUs
  ansible.builtin.include_tasks: gres.yml
  when: "'gres' in __gpu_host['scheduler']"

- name: Give the Node back
  gpufleet.node.gpu_kubernetes_node:
    name: "{{ __gpu_maintenance_roll['node'] }}"
    kubeconfig: "{{ __gpu_maintenance_settings['cluster']['kubeconfig'] }}"
    context: "{{ __gpu_maintenance_settings['cluster']['context'] | default(omit, true) }}"
    state: schedulable
    timeout: "{{ __gpu_maintenance_settings['timeout'] }}"
  when: __gpu_maintenance_settings['drain'] == 'kubernetes' and __gpu_maintenance_roll['returns']

- name: Give the node back to Slurm
  gpufleet.node.slurm_node:
    name: "{{ __gpu_maintenance_roll['node'] }}"
    state: schedulable
    timeout: "{{ __gpu_maintenance_settings['timeout'] }}"
  when: __gpu_maintenance_settings['drain'] == 'slurm' and __gpu_maintenance_roll['returns']
