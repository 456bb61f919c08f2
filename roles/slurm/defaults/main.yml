---
# Written by `make docs` from meta/argument_specs.yml.
slurm_settings: {}
slurm_node_settings: {}
slurm_cgroups: true
slurm_cgroup_settings: {}
slurm_cloud_packages: []
slurm_cloud_setup: ""
slurm_cloud_folder: "/home/.gpufleet-slurm"
slurm_gres_file: "/etc/slurm/gres.conf"
