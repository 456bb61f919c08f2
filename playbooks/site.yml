---
# Failures are rescued and raised again at the end, as Ansible would otherwise skip the table.
- name: Detect GPUs
  hosts: all
  gather_facts: false
  tasks:
    - name: Detect GPUs
      ansible.builtin.import_role:
        name: gpufleet.node.gpu_report
        tasks_from: detect
      tags: always

- name: Apply the AMD GPU profile
  hosts: all
  gather_facts: false
  become: true
  # A play's keywords see no inventory variables except through hostvars.
  serial: >-
    {{ gpu_serial | default(groups['all'] | map('extract', hostvars) | selectattr('gpu_serial', 'defined')
                            | map(attribute='gpu_serial') | first) | default('100%', true) }}
  vars:
    __gpu_detected: true
  tasks:
    - name: Apply the profile, and keep a failure for the table
      when: __gpu_undetected is not defined
      block:
        - name: Apply the profile
          ansible.builtin.import_role:
            name: gpufleet.node.amd_gpu
      rescue:
        - name: Keep the failure
          ansible.builtin.import_role:
            name: gpufleet.node.common
            tasks_from: keep_failure

    - name: Stop at a batch in which a host failed or was lost
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_batch | map('extract', hostvars) | selectattr('__gpu_failures', 'defined')
           | selectattr('__gpu_undetected', 'undefined') | list | length > 0
        or ansible_play_hosts_all | difference(ansible_play_hosts) | map('extract', hostvars)
           | selectattr('__amd_gpu_begun', 'defined') | list | length > 0
      tags: always

- name: Tell Kubernetes, and sum up
  hosts: all
  gather_facts: false
  vars:
    __gpu_detected: true
  tasks:
    - name: Label Nodes, and keep a failure for the table
      when:
        - gpu_kubernetes_kubeconfig | default('', true) | length > 0
        - __gpu_undetected is not defined
      tags: gpu_kubernetes
      block:
        - name: Label Nodes and run their device plugins
          ansible.builtin.include_role:
            name: gpufleet.node.gpu_kubernetes
      rescue:
        - name: Keep the failure
          ansible.builtin.import_role:
            name: gpufleet.node.common
            tasks_from: keep_failure

    - name: Sum up
      ansible.builtin.import_role:
        name: gpufleet.node.gpu_report
        tasks_from: close
      tags: always
