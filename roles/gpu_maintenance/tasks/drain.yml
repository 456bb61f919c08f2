---
- name: Download while jobs still run
  ansible.builtin.import_role:
    name: gpufleet.node.rocm
    tasks_from: download
  when: "'rocm' in __gpu_host['pending']"

- name: Evict the pods
  gpufleet.node.gpu_kubernetes_node:
    name: "{{ __gpu_maintenance_roll['node'] }}"
    kubeconfig: "{{ __gpu_maintenance_settings['cluster']['kubeconfig'] }}"
    context: "{{ __gpu_maintenance_settings['cluster']['context'] | default(omit, true) }}"
    state: drained
    reason: "{{ __gpu_maintenance_roll['reason'] }}"
    evict: "{{ __gpu_maintenance_roll['evict'] }}"
    force: "{{ __gpu_maintenance_settings['force'] }}"
    delete_emptydir_data: "{{ __gpu_maintenance_settings['delete_emptydir_data'] }}"
    timeout: "{{ __gpu_maintenance_settings['timeout'] }}"
  when: __gpu_maintenance_settings['drain'] == 'kubernetes'

# Apart from the wait, so that a batch larger than Ansible's forks starts draining at once.
- name: Start no more jobs
  gpufleet.node.slurm_node:
    name: "{{ __gpu_maintenance_roll['node'] }}"
    state: drained
    reason: "{{ __gpu_maintenance_roll['reason'] }}"
    wait: false
  when: __gpu_maintenance_settings['drain'] == 'slurm'

- name: Let the jobs end
  gpufleet.node.slurm_node:
    name: "{{ __gpu_maintenance_roll['node'] }}"
    state: drained
    reason: "{{ __gpu_maintenance_roll['reason'] }}"
    timeout: "{{ __gpu_maintenance_settings['timeout'] }}"
  when: __gpu_maintenance_settings['drain'] == 'slurm'

- name: Stop the daemons that hold the GPUs
  gpufleet.node._gpu_services:
    pause: "{{ __gpu_maintenance_settings['services'] }}"
  register: __gpu_paused
