---
__slurm_nodes: "{{ slurm_partitions | map(attribute='nodes') | flatten }}"
__slurm_is_controller: "{{ inventory_hostname == slurm_controller }}"
__slurm_is_compute: "{{ inventory_hostname in __slurm_nodes }}"
# False in a dry run on a bare host, where the units do not exist yet.
__slurm_installed: "{{ not (ansible_check_mode and __slurm_host.missing_packages | length > 0) }}"
