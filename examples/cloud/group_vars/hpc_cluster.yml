---
# slurm_accounting: true  # for sacct
spack_accept_aocc_eula: false
spack_environments:
  openfoam:
    specs:
      - openfoam@2506 ^openmpi@5 schedulers=slurm

openfoam_test_spack_environment: openfoam
