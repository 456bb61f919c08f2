---
- name: Look at every host
  hosts: all
  gather_facts: false
  tasks:
    - name: Check the tags  # noqa: run-once[task]
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: tags
      vars:
        common_scope: gpu_report
      run_once: true

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.node.gpu_report
        tasks_from: plan

# Ansible passes over a play without hosts, and an empty inventory must not pass for a sound fleet.
- name: Report on the fleet
  hosts: >-
    {{ 'all' if groups['all'] | length > 0 else 'localhost' if ansible_limit is not defined
       else undef(hint='The inventory has no hosts, so nothing was checked. Check its source.') }}
  gather_facts: false
  tasks:
    - name: Sum up
      ansible.builtin.import_role:
        name: gpufleet.node.gpu_report
        tasks_from: summary
