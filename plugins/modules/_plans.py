#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Every planner, behind one module: a run costs the same however many roles there are."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _plans
short_description: Run the roles' planners on a host (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the action C(gpufleet.node._plan). It can change in any release.
options:
  roles:
    description: For each role to plan, its options.
    type: dict
    required: true
  mirror:
    description: The option of that name of the role C(rocm). It may hold a password.
    type: str
  devices:
    description: C(ansible_facts.gpu.devices).
    type: list
    elements: dict
    default: []
  sysroot:
    description: The folder that holds C(sys/) and C(proc/).
    type: path
    default: /
  node:
    description: The C(vendor) and the C(plugin_package), to describe a Kubernetes node too.
    type: dict
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Plan ROCm
  gpufleet.node._plans:
    roles:
      rocm: {version: 6.4.3}
"""

RETURN = r"""
plans:
  description: Each role's plan.
  returned: success
  type: dict
node:
  description: The C(hostname), C(rocm_version) and C(has_plugin_package), or null.
  returned: success
  type: dict
is_root:
  description: Whether the module ran as root.
  returned: success
  type: bool
"""

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._access.planner import plan_access
from ..module_utils._base.plan import Plan
from ..module_utils._exporter.planner import plan_exporter
from ..module_utils._health.planner import plan_health
from ..module_utils._host.node import describe_node
from ..module_utils._host.survey import survey_maintenance
from ..module_utils._partition.planner import plan_partition
from ..module_utils._rocm.catalog.options import hide_credentials
from ..module_utils._rocm.planner import plan_rocm
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    mirror, devices, sysroot, node = map(
        module.params.get, ("mirror", "devices", "sysroot", "node")
    )
    hide_credentials(module, mirror)
    plans: dict[str, Plan] = {}

    def partition(options: dict[str, Any]) -> Plan:
        new_driver = "rocm" in plans and plans["rocm"].steps.get("may_reboot")
        return plan_partition({**options, "new_driver": new_driver}, devices, sysroot)

    planners: dict[str, Callable[[dict[str, Any]], Plan]] = {
        "rocm": lambda options: plan_rocm({**options, "mirror": mirror}, devices, sysroot),
        "gpu_partition": partition,
        "gpu_access": lambda options: plan_access({**options, "sysroot": sysroot}),
        "rocm_exporter": lambda options: plan_exporter(options, sysroot),
        "gpu_health": lambda options: plan_health(options, devices, sysroot),
        "gpu_maintenance": lambda options: survey_maintenance(options, devices),
    }
    for role in (role for role in planners if role in module.params["roles"]):
        plans[role] = planners[role](module.params["roles"][role])
    return {
        "plans": {role: asdict(plan) for role, plan in plans.items()},
        "node": node and describe_node(**node),
        "is_root": os.geteuid() == 0,
    }


def main() -> None:
    options = {
        "roles": {"type": "dict", "required": True},
        "mirror": {"type": "str", "no_log": True},
        "devices": {"type": "list", "elements": "dict", "default": []},
        "sysroot": {"type": "path", "default": "/"},
        "node": {"type": "dict"},
    }
    run_module(options, work)


if __name__ == "__main__":
    main()
