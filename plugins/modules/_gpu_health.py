#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The work of the role gpu_health."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_health
short_description: Install or remove the health check (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(gpufleet.node.gpu_health). It can change in any release.
options:
  settings:
    description: The role's variables without C(gpu_health_), and C(expected_gpus).
    type: dict
    required: true
  sysroot:
    description: The value of C(gpu_sysroot).
    type: path
    default: /
attributes:
  check_mode:
    description: Returns the plan.
    support: full
  diff_mode:
    description: Lists the changes, and shows the text of each file.
    support: full
"""

EXAMPLES = r"""
- name: Check eight GPUs every minute
  gpufleet.node._gpu_health:
    settings: {enabled: true, expected_gpus: 8}
"""

RETURN = r"""
plan:
  description: The C(changes) and C(findings) of the host as it is left.
  returned: success
  type: dict
"""

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._health.apply import apply_health
from ..module_utils._health.planner import plan_setup
from ..module_utils._maintenance.guard import changing
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import run_module


@changing()
def work(module: AnsibleModule) -> dict[str, Any]:
    request = module.params["settings"], module.params["sysroot"]
    return converge(plan_setup(*request), partial(apply_health, *request), check=module.check_mode)


def main() -> None:
    settings = {"type": "dict", "required": True}
    run_module({"settings": settings, "sysroot": {"type": "path", "default": "/"}}, work)


if __name__ == "__main__":
    main()
