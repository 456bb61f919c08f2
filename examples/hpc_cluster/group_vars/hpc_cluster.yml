---
shared_storage_shares:
  - {path: /home, exported_by: controller}
  - {path: /sw, exported_by: controller}

slurm_controller: controller
slurm_settings:
  ClusterName: amd
# slurm_accounting: true  # for sacct
slurm_partitions:
  - name: low_cost
    nodes: "{{ groups['low_cost'] }}"
  - name: compute
    nodes: "{{ groups['compute'] }}"
    default: true

spack_builder: login
spack_accept_aocc_eula: false
spack_environments:
  openfoam:
    # With AOCC: openfoam@2506 %aocc ^openmpi@5 schedulers=slurm %aocc
    specs:
      - openfoam@2506 ^openmpi@5 schedulers=slurm

openfoam_test_spack_environment: openfoam
