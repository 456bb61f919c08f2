---
- name: Write slurm.conf
  ansible.builtin.copy:
    content: "{{ __slurm_cluster.content }}"
    dest: /etc/slurm/slurm.conf
    owner: root
    group: root
    mode: "0644"
    # This parses the file and contacts nothing.
    validate: env SLURM_CONF=%s scontrol show hostnames localhost
  register: __slurm_conf

- name: Give slurmctld its folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: slurm
    group: slurm
    mode: u=rwx,go-w
  loop: [/var/lib/slurm, /var/lib/slurm/slurmctld, /var/log/slurm]
  when: __slurm_steps.manager == 'dnf' and __slurm_installed | bool

- name: Tell slurmctld of the GPUs of nodes on demand
  ansible.builtin.copy:
    content: "{{ __slurm_gres_conf }}"
    dest: /etc/slurm/gres.conf
    owner: root
    group: root
    mode: "0644"
  register: __slurm_cloud_gres
  when: __slurm_is_controller | bool and __slurm_cluster.gres_lines | length > 0

- name: Configure a compute node
  when: __slurm_is_compute | bool
  block:
    # Otherwise it reports its old GPUs to the restarted controller, which drains the node.
    - name: Stop slurmd while its GPUs change
      ansible.builtin.systemd_service:
        name: slurmd
        state: stopped
      when: __slurm_steps.gpus_change and __slurm_installed | bool

    - name: Make a folder for slurmd's unit settings
      ansible.builtin.file:
        path: /etc/systemd/system/slurmd.service.d
        state: directory
        owner: root
        group: root
        mode: "0755"

    - name: Write the node's own files
      ansible.builtin.copy:
        content: "{{ item.content }}"
        dest: "{{ item.dest }}"
        owner: root
        group: root
        mode: "0644"
      loop:
        - dest: /etc/slurm/gres.conf
          content: "{{ __slurm_gres_conf }}"
        - dest: /etc/slurm/cgroup.conf
          content: "{{ __slurm_steps.cgroup_conf }}"
        - dest: /etc/systemd/system/slurmd.service.d/gpufleet.conf
          content: |
            # Managed by Ansible (gpufleet.node.slurm).
            # slurmd gives up if a GPU driver takes more than 20 seconds to load at boot.
            [Service]
            Restart=on-failure
            RestartSec=30
      loop_control:
        label: "{{ item.dest }}"
      register: __slurm_node_files
