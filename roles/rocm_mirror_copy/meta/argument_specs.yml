---
argument_specs:
  main:
    short_description: Copy what an inventory needs of ROCm, for hosts without internet
    description:
      - >-
        Fills a folder on the controller with the keys, indexes and packages that the play's hosts
        need from C(rocm_mirror). It keeps AMD's layout and signatures, and changes no host.
      - The playbook C(gpufleet.node.mirror) runs it. The collection's C(docs/reference/mirror.md) is the manual.
    options:
      rocm_mirror_copy_folder:
        description: The folder on the controller that is to hold the copy. It must be set.
        type: raw
      rocm_mirror_copy_platforms:
        description: >-
          The systems to copy for, such as V([debian 12, rocky 9.7]). A host that has this set is
          not contacted. Unset, the host is asked for its system, its GPUs and its ROCm packages.
        type: raw
      rocm_mirror_copy_everything:
        description: Copy every package of the releases, and not only those that the hosts need.
        type: raw
        default: false
      rocm_mirror_copy_origin:
        description: >-
          Where to copy from, in the form of C(rocm_mirror). Unset means AMD's own servers.
        type: raw
      rocm_version: &rocm {type: raw, description: See the role C(rocm).}
      rocm_keep_versions: *rocm
      rocm_state: *rocm
      rocm_source: *rocm
      rocm_key_fingerprint: *rocm
      rocm_packages: *rocm
      rocm_prerequisites: *rocm
      rocm_gfx_targets: *rocm
      rocm_releases: *rocm
      rocm_driver: *rocm
      rocm_allow_unsupported_gpu: *rocm
      rocm_retries: *rocm
      rocm_timeout: *rocm
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
    examples: |
      - name: Copy ROCm for hosts that this machine cannot reach
        hosts: localhost
        gather_facts: false
        roles:
          - role: gpufleet.node.rocm_mirror_copy
            rocm_version: "7.2.4"
            rocm_mirror_copy_platforms: [debian 12, rocky 9.7]
            rocm_mirror_copy_folder: /srv/amd
