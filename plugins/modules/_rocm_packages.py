#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The one step of the rocm role that ansible.builtin cannot do safely."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _rocm_packages
short_description: Move ROCm's packages and their sources to the pin (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Checks the keys, reads the repositories, solves and downloads in a scratch folder.
    Only when all of that has worked does it change packages, and after them the host's sources.
extends_documentation_fragment: gpufleet.node._rocm
options:
  keys_only:
    description: Only look for an extended copy of the signing keys. A failure is then a warning.
    type: bool
    default: false
requirements:
  - gpg, and apt or dnf with its Python bindings
"""

EXAMPLES = r"""
- name: Move ROCm to the pin
  gpufleet.node._rocm_packages:
    settings: {version: "6.4.3"}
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
"""

from importlib.util import find_spec

from ansible.module_utils.common.respawn import has_respawned, respawn_module

from ..module_utils._errors import GpuError
from ..module_utils._rocm.files import without_credentials
from ..module_utils._rocm.module import new_module, read_plan
from ..module_utils._rocm.transaction import FileChange, Outcome, converge, refresh_keys


def diff(outcome: Outcome, old: list[str], new: list[str]) -> list[dict[str, str]]:
    packages = FileChange("packages", "\n".join([*old, ""]), "\n".join([*new, ""]))
    return [
        {
            "before_header": name,
            "after_header": name,
            "before": without_credentials(before),
            "after": without_credentials(after),
        }
        for name, before, after in (packages, *outcome.files)
    ]


def main() -> None:
    module = new_module(keys_only={"type": "bool", "default": False})
    keys_only = module.params["keys_only"]
    try:
        plan = read_plan(module)
        if plan.platform.manager == "dnf" and not find_spec("dnf"):
            if has_respawned():
                raise GpuError("/usr/bin/python3 cannot import dnf. Install python3-dnf.")
            respawn_module("/usr/bin/python3")
        outcome = (refresh_keys if keys_only else converge)(plan, check_mode=module.check_mode)
    except (GpuError, OSError) as error:
        if not keys_only:
            module.fail_json(msg=str(error))
        module.warn(f"The ROCm signing key was not refreshed. {error}")
        outcome = Outcome([], [], [])
    old, new = (
        sorted(f"{p.name} {p.version}" for p in side) for side in (outcome.old, outcome.new)
    )
    module.exit_json(changed=any(outcome), removed=old, installed=new, diff=diff(outcome, old, new))


if __name__ == "__main__":
    main()
