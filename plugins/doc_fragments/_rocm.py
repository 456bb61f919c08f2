# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The options that rocm_release and rocm_info share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  version:
    description: The release, such as V("7.2.4"). V("6.2") and Puppet's V(62) mean 6.2.0.
    type: raw
  keep_versions:
    description: Releases that stay installed beside O(version), which is the active one and may
      be in the list too. All of them then use AMD's multi-version packages, and get a module file.
      Unset, the releases that the host keeps stay. V([]) removes them.
    type: list
    elements: raw
  state:
    description:
      - V(absent) removes the packages, sources, pin, keys and links.
      - V(unmanaged) keeps the packages, removes the sources, pin and keys, and enables again what
        O(adopt) has disabled.
    type: str
    choices: [present, absent, unmanaged]
    default: present
  source:
    description: AMD's repositories, or the distribution's own ROCm packages. Unset, a host keeps
      the source that it has, and a new one gets V(amd).
    type: str
    choices: [amd, distro]
  mirror:
    description: The base URL of a copy with AMD's layout, key included. It may be a C(file://) URL,
      or hold C(user:password@). Unset or V(false) means AMD's own servers, but only
      V(false) removes a login that the host has.
    type: str
  key_fingerprint:
    description: The only key that is trusted for the repositories, or a list of such keys. Unset
      means AMD's.
    type: list
    elements: str
  packages:
    description: Package names without a version. Empty means a compute runtime with the SMI tools.
    type: list
    elements: str
    default: []
  prerequisites:
    description: Packages to install along with ROCm, besides those that it is known to need.
    type: list
    elements: str
    default: []
  gfx_targets:
    description: The gfx targets to serve, or V([all]). Empty means those of the GPUs.
    type: list
    elements: str
    default: []
  releases:
    description: Rows that add to or correct the release table, by release, with the keys
      C(driver), C(graphics) and C(repository).
    type: dict
    default: {}
  driver:
    description: V(dkms) installs AMD's matching driver. V(kernel) never touches one that is there.
    type: str
    choices: [kernel, dkms]
    default: kernel
  firmware:
    description: Whether to install missing GPU firmware along with ROCm.
    type: bool
    default: true
  reboot:
    description: Whether a new driver's reboot is planned as a change, rather than reported as a
      finding. The module itself never reboots.
    type: bool
    default: false
  adopt:
    description: Disable the sources, pins and keys that amdgpu-install, AMD's manual steps or
      Puppet left, and replace the distribution's ROCm tools.
    type: bool
    default: false
  verify_files:
    description: Check every file of ROCm's packages, and reinstall the damaged ones. This reads
      all of ROCm from the disk.
    type: bool
    default: false
  allow_unsupported_gpu:
    description: Install a release that AMD says does not support the GPU.
    type: bool
    default: false
  allow_busy_gpu:
    description: Replace packages, or plan a reboot, while a process has C(/dev/kfd) open or the
      scheduler has work there.
    type: bool
    default: false
  allow_other_sources:
    description: Go on although other ROCm or amdgpu package sources are enabled.
    type: bool
    default: false
  retries:
    description: How often to try a failing mirror again, after 2, 4, 8 ... seconds. An attempt
      that fetched something starts the count anew.
    type: int
    default: 3
  timeout:
    description: How long a mirror may stay silent, in seconds or as a time such as V(2m).
    type: raw
    default: 30
  lock_timeout:
    description: How long to wait for another package manager, in seconds or as a time such as
      V(2h).
    type: raw
    default: 300
  devices:
    description: C(ansible_facts.gpu.devices). Unset, the module detects the GPUs.
    type: list
    elements: dict
  sysroot:
    description: The folder that holds C(sys/) and C(proc/).
    type: path
    default: /
"""
