---
argument_specs:
  main:
    short_description: Install a pinned Spack on a shared prefix, and build its environments
    description:
      - One host fetches Spack and its package recipes, and builds. Every host gets a profile script.
        The builder's Slurm and ROCm, if it has them, become external packages.
      - This role has not been run against a real Spack. Its commands and configuration were checked
        against Spack's documentation and source, and its tests use a stand-in. The manual,
        docs/reference/spack.md, says how to point the tests at a real one.
    options:
      spack_builder:
        description: The inventory host that fetches and builds.
        type: str
        required: true
      spack_prefix:
        description: The folder for Spack and all that it builds, on a file system that the hosts share.
        type: str
        default: /sw/spack
      spack_version:
        description: The release of Spack, 1.1.0 or later.
        type: str
        default: 1.2.2
      spack_source:
        description: Either C(git), an address, or C(archive), a tar file on the builder, with its C(sha256).
        type: dict
        default: {git: "https://github.com/spack/spack.git"}
      spack_packages_version:
        description: The release of the package recipes.
        type: str
        default: 2026.06.0
      spack_packages_source:
        description: Where the recipes come from, in the form of O(spack_source).
        type: dict
        default: {git: "https://github.com/spack/spack-packages.git"}
      spack_mirrors:
        description: Mirrors by name, as in Spack's mirrors.yaml.
        type: dict
        default: {}
      spack_config:
        description: Any section of Spack's configuration by name, such as C(concretizer), merged over the role's.
        type: dict
        default: {}
      spack_environments:
        description: The environments to build, by name. Each is the C(spack) section of a spack.yaml, with its C(specs).
        type: dict
        default: {}
      spack_programs:
        description: By package, the commands that must succeed for its build to count. They replace the role's own for OpenFOAM and Open MPI.
        type: dict
        default: {}
      spack_rocm_externals:
        description: Register the builder's ROCm as external packages, so that C(+rocm) does not build it.
        type: bool
        default: true
      spack_gfx_targets:
        description: The gfx targets that C(+rocm) builds for. Empty means those detected on the play's hosts.
        type: list
        elements: str
        default: []
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
      spack_accept_aocc_eula:
        description: Accept AMD's licence for AOCC, and install it and an Open MPI built with it.
        type: bool
        default: false
      spack_aocc_version:
        description: The release of AOCC.
        type: str
        default: 5.2.0
    examples: |
      - name: Build OpenFOAM for the cluster
        hosts: hpc_cluster
        become: true
        roles:
          - role: gpufleet.node.spack
            spack_builder: login
            spack_environments:
              openfoam:
                specs: [openfoam@2506 ^openmpi@5 schedulers=slurm]
