#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Run slurmdbd on the controller, or stop it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_accounting
short_description: Set up or undo Slurm's accounting (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(slurm). It can change in any release.
  - The database's password is made on the host, and is in no argument, result or diff.
options:
  enabled:
    description: False stops slurmdbd and removes its configuration. The database stays.
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Run slurmdbd
  gpufleet.node._slurm_accounting:
    enabled: true
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.accounting import plan_accounting, set_up, undo
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    enabled = module.params["enabled"]
    return converge(plan_accounting(enabled), set_up if enabled else undo, check=module.check_mode)


def main() -> None:
    run_module({"enabled": {"type": "bool", "required": True}}, work)


if __name__ == "__main__":
    main()
