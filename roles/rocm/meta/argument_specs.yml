---
argument_specs:
  main:
    short_description: Keep AMD ROCm at a pinned release
    description:
      - Installs, upgrades, downgrades or removes ROCm with apt or dnf. Keys, repositories,
        dependencies and disk space are checked, and every package is downloaded, before
        anything is removed. Packages of any other ROCm release go, unless it is in
        O(rocm_keep_versions).
      - Sets C(ansible_facts.rocm) with the installed C(version) and C(reboot_required).
        The collection's C(docs/reference/rocm.md) is the manual.
    examples: |
      - name: Pin ROCm
        hosts: gpu
        become: true
        roles:
          - role: gpufleet.node.rocm
            rocm_version: "7.2.4"
    options:
      rocm_version:
        type: raw
        description: The release, such as V("7.2.4"). V("6.2") and Puppet's V(62) mean 6.2.0.
          Unset leaves ROCm alone.
      rocm_keep_versions:
        type: list
        elements: raw
        description: Releases that stay installed beside O(rocm_version), which is the active one
          and may be in the list too. Each gets a module file, such as C(rocm/6.4.3).
          Unset, the releases that the host keeps stay. V([]) removes them.
      rocm_state:
        type: str
        choices: [present, absent, unmanaged]
        default: present
        description: V(absent) removes the packages, sources, pin, keys and links. V(unmanaged) keeps
          the packages, removes the sources, pin and keys, and undoes O(rocm_adopt).
      rocm_source:
        type: str
        choices: [amd, distro]
        description: AMD's repositories, or the distribution's own ROCm packages. Unset, a host keeps
          the source that it has, and a new one gets V(amd).
      rocm_mirror:
        type: raw
        description: The base URL of a copy with AMD's layout, key included. It may be a
          C(file://) URL, or hold C(user:password@). Unset or V(false) means AMD's own
          servers, but only V(false) removes a login that the host has.
      rocm_key_fingerprint:
        type: list
        elements: str
        description: The only key that is trusted for the repositories, or a list of such keys.
          Unset means AMD's.
      rocm_packages:
        type: list
        elements: str
        default: []
        description: Package names without a version. Empty means a compute runtime with the
          SMI tools.
      rocm_prerequisites:
        type: list
        elements: str
        default: []
        description: Packages to install along with ROCm, besides those that the role knows the
          platform to need.
      rocm_gfx_targets:
        type: list
        elements: str
        default: []
        description: The gfx targets to serve, or V([all]). Empty means those of the detected GPUs.
      rocm_releases:
        type: dict
        default: {}
        description: Rows that add to or correct the release table, by release, with the keys
          C(driver), C(graphics) and C(repository).
      rocm_driver:
        type: str
        choices: [kernel, dkms]
        default: kernel
        description: V(dkms) installs AMD's matching driver. V(kernel) never touches one that is there.
      rocm_firmware:
        type: raw
        default: true
        description: Whether to install missing GPU firmware along with ROCm, or name its package
          where no repository has it.
      rocm_reboot:
        type: raw
        default: false
        description: Whether to reboot when a new driver needs it. Otherwise that is only reported.
      rocm_adopt:
        type: raw
        default: false
        description: Take over an install by amdgpu-install, AMD's manual steps, Puppet or the
          distribution, and disable its sources, pins and keys.
      rocm_verify_files:
        type: raw
        default: false
        description: Check every file of ROCm's packages. The report then names the damaged ones,
          and the role reinstalls them. This reads all of ROCm from the disk.
      rocm_allow_unsupported_gpu:
        type: raw
        default: false
        description: Install a release that AMD says does not support the GPU.
      rocm_allow_busy_gpu:
        type: raw
        default: false
        description: Replace packages, or reboot, while a process has C(/dev/kfd) open or the
          scheduler has work there. A node that C(gpu_drain) drains is still emptied first.
      rocm_allow_other_sources:
        type: raw
        default: false
        description: Go on although other ROCm or amdgpu package sources are enabled.
      rocm_retries:
        type: int
        default: 3
        description: How often to try a failing mirror again. An attempt that fetched something
          starts the count anew.
      rocm_timeout:
        type: raw
        default: 30
        description: How long a mirror may stay silent, in seconds or as a time such as V(2m).
      rocm_lock_timeout:
        type: raw
        default: 300
        description: How long to wait for another package manager, in seconds or as a time such as
          V(2h).
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
      is_kubernetes_node: *amd_gpu
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
