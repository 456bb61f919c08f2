#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at a host before Spack is installed or built on it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _spack_plan
short_description: Plan a shared Spack (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(spack). It can change in any release. It changes nothing.
options:
  builder:
    description: Whether this host installs and builds. The others only check the variables.
    type: bool
    required: true
  settings_only:
    description: Only check the variables, and leave the prefix unread.
    type: bool
    default: false
  verify:
    description: Fail if anything is left to install or build.
    type: bool
    default: false
  prefix:
    description: C(spack_prefix).
    type: str
    required: true
  version:
    description: C(spack_version).
    type: str
    required: true
  source:
    description: C(spack_source).
    type: dict
    required: true
  packages_version:
    description: C(spack_packages_version).
    type: str
    required: true
  packages_source:
    description: C(spack_packages_source).
    type: dict
    required: true
  mirrors:
    description: C(spack_mirrors).
    type: dict
    default: {}
  config:
    description: C(spack_config).
    type: dict
    default: {}
  environments:
    description: C(spack_environments).
    type: dict
    default: {}
  accept_aocc_eula:
    description: C(spack_accept_aocc_eula).
    type: bool
    default: false
  aocc_version:
    description: C(spack_aocc_version).
    type: str
    required: true
  programs:
    description: C(spack_programs).
    type: dict
    default: {}
  rocm_externals:
    description: C(spack_rocm_externals).
    type: bool
    default: true
  gfx_targets:
    description: C(spack_gfx_targets).
    type: list
    elements: str
    default: []
  gpus:
    description: The fact C(gpu) of each host that has it.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Plan Spack
  gpufleet.node._spack_plan:
    builder: true
    prefix: /sw/spack
    version: 1.2.2
    source: {git: "https://github.com/spack/spack.git"}
    packages_version: 2026.06.0
    packages_source: {git: "https://github.com/spack/spack-packages.git"}
    aocc_version: 5.2.0
"""

RETURN = r"""
root:
  description: The folder of the pinned Spack.
  returned: success
  type: str
installed:
  description: Whether this host sees Spack there.
  returned: success
  type: bool
manager:
  description: V(apt) or V(dnf).
  returned: on the builder
  type: str
missing_packages:
  description: The prerequisites that are still to install.
  returned: on the builder
  type: list
  elements: str
missing_releases:
  description: The trees that are still to fetch.
  returned: on the builder
  type: list
  elements: dict
drifted_files:
  description: The C(path) and C(content) of each configuration file that is not as it should be.
  returned: on the builder
  type: list
  elements: dict
unbuilt:
  description: The environments that are not fully installed, and a wanted AOCC that does not work.
  returned: on the builder
  type: list
  elements: str
outdated:
  description: The C(environment), C(lock) file and C(reason) of each that must be solved anew.
  returned: on the builder
  type: list
  elements: dict
broken:
  description: The C(environment), C(hash) and C(fault) of each package that does not work.
  returned: on the builder
  type: list
  elements: dict
building:
  description: Whether a build is under way.
  returned: on the builder
  type: bool
needs_gpus:
  description: Whether the configuration depends on O(gpus).
  returned: on the builder
  type: bool
aocc:
  description: Its C(version), MPI's C(scheduler), and whether its licence is C(accepted).
  returned: on the builder
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._spack.planner import plan, verify
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    planned = plan(module.params)
    if module.params["verify"]:
        verify(planned)
    return planned


def main() -> None:
    run_module(
        {
            "builder": {"type": "bool", "required": True},
            "settings_only": {"type": "bool", "default": False},
            "verify": {"type": "bool", "default": False},
            "prefix": {"type": "str", "required": True},
            "version": {"type": "str", "required": True},
            "source": {"type": "dict", "required": True},
            "packages_version": {"type": "str", "required": True},
            "packages_source": {"type": "dict", "required": True},
            "mirrors": {"type": "dict", "default": {}},
            "config": {"type": "dict", "default": {}},
            "environments": {"type": "dict", "default": {}},
            "accept_aocc_eula": {"type": "bool", "default": False},
            "aocc_version": {"type": "str", "required": True},
            "programs": {"type": "dict", "default": {}},
            "rocm_externals": {"type": "bool", "default": True},
            "gfx_targets": {"type": "list", "elements": "str", "default": []},
            "gpus": {"type": "list", "elements": "dict", "default": []},
        },
        work,
    )


if __name__ == "__main__":
    main()
