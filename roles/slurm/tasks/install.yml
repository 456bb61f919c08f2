---
# Debian's packages make this account. It must have the same ID on every host.
- name: Add the account of slurmctld
  ansible.builtin.user:
    name: slurm
    uid: 64030
    system: true
    home: /var/lib/slurm
    create_home: false
    shell: /sbin/nologin
  when: __slurm_steps.manager == 'dnf'

- name: Install the packages
  ansible.builtin.include_role:
    name: gpufleet.node.common
    tasks_from: install_packages
  vars:
    common_packages: "{{ __slurm_steps.install }}"
    common_package_manager: "{{ __slurm_steps.manager }}"
