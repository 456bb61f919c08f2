# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Take one node as far as the goal that `step` names, or through a step of the window.

With `jobs`, it lists Slurm's work there.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from ..module_utils._base.errors import GpuError
from ..module_utils._base.plan import Impact
from ..plugin_utils._controller.task import Action, Result, Task, failed
from ..plugin_utils._inventory.host import recorded
from ..plugin_utils._roll import turn
from ..plugin_utils._roll.machine import Goal
from ..plugin_utils._roll.remote import Remote
from ..plugin_utils._roll.session import Session
from ..plugin_utils._roll.slurm import Slurm


class ActionModule(Action):
    def work(self, task: Task) -> Result:
        if task.step == "jobs":
            slurm = Slurm(Remote(task, fenced=False), task.given["node"])
            slurm.observe()
            return {"jobs": slurm.send_away(Impact.REBOOT)}
        if task.step in turn.STEPS:
            return turn.take(task)
        goal, host = Goal(task.step), recorded(task.vars)
        if not (host and host.maintenance and host.node):
            return {"skipped": True}
        session = Session(host, host.maintenance, host.node, task)
        result: dict[str, Any] = {"skipped": goal is not Goal.DRAIN and not host.node.holds}
        try:
            if not result["skipped"]:
                gpu = task.vars["__gpu_detection"].get("ansible_facts", {}).get("gpu")
                session.pursue(session.request(goal), gpu)
        except GpuError as error:
            result = failed(error)
        return {
            **result,
            "changed": session.changed,
            "is_left_out": session.node.is_out and not session.node.holds,
            "plan_id": host.plan_id,
            "node": json.dumps(asdict(session.node)),
        }
