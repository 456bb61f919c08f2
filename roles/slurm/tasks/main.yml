---
- name: Look at the cluster, and refuse what cannot work
  ansible.builtin.import_tasks: plan.yml

- name: Install Slurm
  ansible.builtin.include_tasks: install.yml
  when: __slurm_host.missing_packages | length > 0

- name: Configure Slurm
  ansible.builtin.import_tasks: configure.yml

- name: Share the munge key
  ansible.builtin.import_tasks: munge.yml

- name: Run the daemons
  ansible.builtin.import_tasks: services.yml
  when: __slurm_installed | bool

- name: Check that the host has joined the cluster
  gpufleet.node._slurm_ready:
    node: "{{ inventory_hostname if __slurm_is_compute | bool else omit }}"
  when: not ansible_check_mode
