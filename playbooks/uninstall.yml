---
# In the hosts' pattern, where no tag can skip the refusal.
- name: Refuse to run unless the hosts are named
  hosts: >-
    {{ (gpu_uninstall_group if gpu_uninstall_group in groups and gpu_uninstall_group != 'all'
        else undef(hint='gpu_uninstall_group must name a group of the inventory other than all.'))
       if gpu_uninstall_group is defined
       else 'all' if ansible_limit | default('', true) | trim | length > 0
       else undef(hint='This would take ROCm off every host. Name the hosts with --limit, '
                       ~ 'or a group with -e gpu_uninstall_group=NAME.') }}
  gather_facts: false

- name: Take it all off them
  ansible.builtin.import_playbook: site.yml
  vars:
    __gpu_site_hosts: "{{ gpu_uninstall_group | default('all') }}"
    rocm_state: absent
    rocm_exporter_enabled: false
    is_kubernetes_node: false
    gpu_access_users: []
    gpu_access_cdi: false
    gpu_health_enabled: false
    gpu_partition_compute: false
    gpu_partition_memory: false
