---
namespace: gpufleet
name: node
version: 2.0.0
readme: README.md
authors:
  - The gpufleet.node maintainers
description: Detect GPUs, pin AMD ROCm, open the devices to workloads and export their metrics.
license:
  - Apache-2.0
tags: [linux, infrastructure, monitoring, gpu, amd, rocm, kubernetes, slurm, hpc]
# Galaxy requires an address. The project has no public home yet, so this one is a reserved name.
repository: https://example.org/gpufleet/node
build_ignore:
  - ".*"
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - changelogs/.plugin-cache.yaml
  - changelogs/fragments
  - dist
  - examples/cloud/*.tfstate*
  - examples/cloud/*.tfvars
  - examples/cloud/.terraform*
  - examples/cloud/inventory.yml
  - gpu-burn-in
  - gpu-evidence
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - site.yml
  - tests
  - tools
