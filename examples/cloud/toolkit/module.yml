---
# For the modules of a Cluster Toolkit blueprint. A nodeset takes it with `use: [gpu_profile]`.
# Keep gpu-profile and the collection's tarball beside the blueprint.
- id: gpu_profile
  source: modules/scripts/startup-script
  settings:
    runners:
      - type: data
        source: $(ghpc_stage("gpufleet-node.tar.gz"))
        destination: /var/tmp/gpufleet-node.tar.gz
      - type: shell
        source: $(ghpc_stage("gpu-profile"))
        destination: gpu-profile
        args: /var/tmp/gpufleet-node.tar.gz --extra-vars rocm_version=7.2.4
