---
# Written by `make docs` from meta/argument_specs.yml.
spack_prefix: "/sw/spack"
spack_version: "1.2.2"
spack_source: {"git": "https://github.com/spack/spack.git"}
spack_packages_version: "2026.06.0"
spack_packages_source: {"git": "https://github.com/spack/spack-packages.git"}
spack_mirrors: {}
spack_config: {}
spack_environments: {}
spack_programs: {}
spack_rocm_externals: true
spack_gfx_targets: []
spack_accept_aocc_eula: false
spack_aocc_version: "5.2.0"
