---
# Failures are rescued and raised again at the end, as Ansible would otherwise skip the table.
- name: Detect GPUs
  hosts: all
  gather_facts: false
  tags: always
  tasks:
    - name: Detect GPUs, and keep a failure for the table
      block:
        - name: Detect GPUs
          ansible.builtin.import_role:
            name: gpufleet.node.common
            tasks_from: detect
      rescue:
        - name: Keep the failure
          ansible.builtin.set_fact:
            __site_undetected: "{{ ansible_failed_result.msg | default('Detection failed.') }}"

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
      when: __site_undetected is not defined
      block:
        - name: Apply the profile
          ansible.builtin.import_role:
            name: gpufleet.node.amd_gpu
      rescue:
        - name: Keep the failure
          ansible.builtin.set_fact:
            __site_failure: "{{ ansible_failed_result.msg | default(ansible_failed_task.name ~ ' failed.') }}"
          tags: always

    - name: Stop at a batch in which a host failed or was lost
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_batch | map('extract', hostvars) | selectattr('__site_failure', 'defined') | list | length > 0
        or ansible_play_hosts_all | difference(ansible_play_hosts) | map('extract', hostvars)
           | selectattr('__amd_gpu_begun', 'defined') | list | length > 0
      tags: always

- name: Sum up
  hosts: all
  gather_facts: false
  tasks:
    - name: Show the fleet  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: >-
          {{ ansible_play_hosts_all | gpufleet.node._fleet_report(hostvars, ansible_play_hosts)
             | gpufleet.node._fleet_table }}
      run_once: true
      tags: always

    - name: Fail the hosts that are not as asked
      ansible.builtin.fail:
        msg: See the table above.
      when: __site_undetected is defined or __site_failure is defined
      tags: always
