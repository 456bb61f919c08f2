---
# Wikimedia's setup: ROCm 6.1 on Debian 12, with the package set of the Puppet class amd_rocm.
all:
  children:
    kubernetes_workers:
      hosts:
        worker[1:2].example.org:
      vars:
        is_kubernetes_node: true
    analysis:
      hosts:
        analysis1.example.org:
      vars:
        rocm_version: "6.1"
        rocm_packages:
          - hsa-rocr-dev
          - migraphx
          - miopen-hip
          - mivisionx
          - radeontop
          - rccl
          - rocblas
          - rocfft
          - rocm-cmake
          - rocm-dev
          - rocm-device-libs
          - rocm-libs
          - rocm-opencl
          - rocm-opencl-dev
          - rocm-smi-lib
          - rocm-utils
          - rocrand
        # A stand-in from Wikimedia's own repository for a dependency of AMD's Ubuntu builds.
        rocm_prerequisites:
          - fake-mesa-amdgpu-va-drivers
