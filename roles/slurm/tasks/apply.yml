---
- name: Install Slurm
  ansible.builtin.include_tasks: install.yml
  when: __slurm_steps.install | length > 0

- name: Plan again, as the settings for nodes on demand depend on Slurm's version
  ansible.builtin.include_tasks: cluster.yml
  when:
    - __slurm_cluster.cloud
    - hostvars[slurm_controller]['__slurm_host']['plan']['steps']['install'] | default([]) | length > 0

- name: Configure Slurm
  ansible.builtin.import_tasks: configure.yml

- name: Share the munge key
  ansible.builtin.import_tasks: munge.yml

- name: Set up the nodes on demand
  ansible.builtin.import_tasks: cloud.yml

- name: Run the daemons
  ansible.builtin.import_tasks: services.yml
  when: __slurm_installed | bool

- name: Check that the host has joined the cluster
  gpufleet.node._slurm_ready:
    node: "{{ inventory_hostname if __slurm_is_compute | bool else omit }}"
  when: not ansible_check_mode
