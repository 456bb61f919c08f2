---
slurm_settings: {}
slurm_node_settings: {}
slurm_cgroups: true
slurm_cgroup_settings: {}
slurm_gres_file: /etc/slurm/gres.conf
