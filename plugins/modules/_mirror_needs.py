#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""What only a host can tell of its needs. The action plugin of this name runs it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _mirror_needs
short_description: Say what a host needs of a copy of AMD's repositories (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(rocm_mirror_copy). It can change in any release.
options:
  sysroot:
    description: The value of C(gpu_sysroot).
    type: path
    default: /
  vendor:
    description: The value of C(gpu_vendor).
    type: str
    choices: [amd, nvidia, unknown, cpu]
  models:
    description: The value of C(amd_gpu_models).
    type: list
    elements: dict
    default: []
    suboptions:
      id: {description: See M(gpufleet.node.gpu_facts)., type: str, required: true}
      name: {description: See M(gpufleet.node.gpu_facts)., type: str, required: true}
      gfx_target: {description: See M(gpufleet.node.gpu_facts)., type: str}
      integrated: {description: See M(gpufleet.node.gpu_facts)., type: bool, default: false}
      virtual_function: {description: See M(gpufleet.node.gpu_facts)., type: bool, default: false}
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Note what the host needs
  gpufleet.node._mirror_needs:
"""

RETURN = r"""
platform:
  description: The distribution and its version, or null on a host without AMD GPUs.
  returned: success
  type: list
gfx_targets:
  description: Those of its GPUs.
  returned: with a platform
  type: list
installed:
  description: Its ROCm packages, which a new release replaces.
  returned: with a platform
  type: list
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._hardware.count import counted_gpus
from ..module_utils._hardware.facts import ARGUMENT_SPEC, detect
from ..module_utils._rocm.packages.installed import DRIVER_PACKAGES, is_rocms
from ..module_utils._system.installer import host_packages
from ..module_utils._system.platform import supported_platform
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    gpu = detect(*map(module.params.get, ("sysroot", "vendor", "models")))
    if gpu["vendor"] != "amd":
        return {"platform": None}
    return {
        "platform": list(supported_platform()),
        "gfx_targets": sorted({each["gfx_target"] or "all" for each in counted_gpus(gpu)}),
        "installed": [
            list(package)
            for package in host_packages()
            if is_rocms(package) and package.name not in DRIVER_PACKAGES
        ],
    }


def main() -> None:
    run_module(ARGUMENT_SPEC, work)


if __name__ == "__main__":
    main()
