#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Every planner, behind one module: a run costs the same however many roles there are."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _plan
short_description: Plan a host, or verify its last plan (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
extends_documentation_fragment: gpufleet.node._internal
"""

EXAMPLES = r"""
- name: Plan ROCm
  gpufleet.node._plan:
    step: rocm
  register: __gpu_host
"""

import os
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.plan import Plan
from ..module_utils._host.node import describe_node
from ..module_utils._host.roles import ROLES, Request
from ..module_utils._host.survey import survey_maintenance
from ..module_utils._maintenance.record import JOBS
from ..module_utils._rocm.catalog.options import hide_credentials
from ..module_utils._system.runner import INTERNAL_SPEC, run_module


def work(module: AnsibleModule) -> Mapping[str, Any]:
    given, mirror = module.params["given"], hide_credentials(module, "secret")
    plans, reboots = {}, False
    for name in (name for name in ROLES if name in given["roles"]):
        options = {**given["roles"][name], "mirror": mirror}
        plans[name] = ROLES[name].plan(
            Request(options, given["devices"], given["sysroot"], reboots)
        )
        reboots |= plans[name].may_reboot
    if repair := given["roles"].get("repair"):
        from ..module_utils._host.repair import survey_repair

        plans["repair"] = survey_repair(repair)
    if maintain := given["roles"].get("maintain"):
        from ..module_utils._host.maintain import survey_maintain

        plans["maintain"] = survey_maintain(maintain, check=module.check_mode)
    if given.get("kernel"):
        from ..module_utils._patch.outlook import survey_kernel

        plans["kernel"] = survey_kernel(plans.get("rocm", Plan()), plans.values())
    elif given.get("is_report"):
        from ..module_utils._patch.outlook import replayed_kernel

        plans["kernel"] = replayed_kernel(given["sysroot"])
    if maintenance := given["roles"].get("gpu_maintenance"):
        examines = any(plan.impact for plan in plans.values()) or not {*JOBS}.isdisjoint(plans)
        plans["gpu_maintenance"] = survey_maintenance(maintenance, given["devices"], examines)
    return {
        "plans": {name: plan.for_controller() for name, plan in plans.items()},
        "node": given["node"] and describe_node(**given["node"]),
        "is_root": os.geteuid() == 0,
    }


def main() -> None:
    run_module(INTERNAL_SPEC, work)


if __name__ == "__main__":
    main()
