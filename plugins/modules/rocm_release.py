#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Bring a host to its pinned ROCm release."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rocm_release
short_description: Keep AMD ROCm at a pinned release
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Installs, upgrades, downgrades, repairs or removes ROCm with apt or dnf, and reads it back.
  - It checks the key, reads the repositories, solves and downloads in a scratch folder. Only when
    all of that has worked does it change packages, and after them the host's sources.
  - It sets C(ansible_facts.rocm) with C(version) and C(reboot_required). The collection's
    C(docs/reference/rocm.md) is the manual.
options:
  download_only:
    description: Only check the change and fetch its packages, which is safe on a busy GPU. A later
      run without it finds them there. RV(installed) and RV(removed) say what that run will do.
    type: bool
    default: false
extends_documentation_fragment: gpufleet.node._rocm
attributes:
  check_mode:
    description: Rehearses the change against the mirror, without the download.
    support: full
  diff_mode:
    description: Shows the packages and files that change, without credentials.
    support: full
requirements:
  - root, and apt or dnf with its Python bindings
seealso:
  - module: gpufleet.node.rocm_info
"""

EXAMPLES = r"""
- name: Pin ROCm, taking over from amdgpu-install
  gpufleet.node.rocm_release:
    version: "7.2.4"
    adopt: true

- name: Pin the full stack and AMD's driver
  gpufleet.node.rocm_release:
    version: "7.2.4"
    packages: [rocm]
    driver: dkms

- name: Roll back to 6.4.3, and keep 7.2.4 installed
  gpufleet.node.rocm_release:
    version: "6.4.3"
    keep_versions: ["6.4.3", "7.2.4"]

- name: Load the new driver
  ansible.builtin.reboot:
  when: ansible_facts.rocm.reboot_required
"""

RETURN = r"""
installed:
  description: The packages that arrived, with their versions.
  returned: success
  type: list
  elements: str
removed:
  description: The packages that were removed or replaced.
  returned: success
  type: list
  elements: str
download_bytes:
  description: What had to be fetched, or in check mode would have to be. Null where check mode
    cannot reach the mirror for want of C(ca-certificates).
  returned: success
  type: int
download:
  description: The same in words.
  returned: success
  type: str
  sample: 6.6 GB to fetch, for 98 packages.
plan:
  description: The C(state), C(changes) and C(findings) afterwards, as M(gpufleet.node.rocm_info)
    gives them. In check mode, those before.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._rocm.catalog.options import ARGUMENT_SPEC, HOST_SPEC, read_arguments
from ..module_utils._rocm.converge import release
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    return release(*read_arguments(module), check=module.check_mode)


def main() -> None:
    own = {"download_only": {"type": "bool", "default": False}}
    run_module({**ARGUMENT_SPEC, **HOST_SPEC, **own}, work)


if __name__ == "__main__":
    main()
