---
# The choice is made in `hosts`, as below, where an inventory's variables do not count.
- name: Refuse to run unless the hosts are named
  hosts: "{{ 'all' if __gpu_site_hosts == '!all' else '!all' }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    __gpu_site_hosts: &named >-
      {{ (gpu_uninstall_group if gpu_uninstall_group in groups and gpu_uninstall_group != 'all' else '!all')
         if gpu_uninstall_group is defined
         else 'all' if ansible_limit | default('', true) | trim | length > 0 else '!all' }}
  tasks:
    - name: Refuse  # noqa: run-once[task]
      ansible.builtin.fail: &refusal
        msg: >-
          Name the hosts with --limit, or with -e gpu_uninstall_group=NAME a group of the inventory
          other than all. Nothing was changed.
      run_once: true

    - name: Refuse under --tags too  # noqa: run-once[task]
      ansible.builtin.fail: *refusal
      run_once: true
      tags: always

# Should the tags skip both checks, the pattern still takes no host.
- name: Take it all off them
  ansible.builtin.import_playbook: site.yml
  vars:
    __gpu_site_hosts: *named
    rocm_state: absent
    rocm_exporter_enabled: false
    is_kubernetes_node: false
    gpu_access_users: []
    gpu_access_cdi: false
    gpu_health_enabled: false
    gpu_tuning_enabled: false
    gpu_partition_compute: false
    gpu_partition_memory: false
