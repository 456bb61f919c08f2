# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Take one node as far as a goal of its roll."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._inventory.host import recorded
from ..plugin_utils._roll.machine import Goal
from ..plugin_utils._roll.session import Session, failed, module_runner


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec({"goal": {"required": True}})
        goal, host = Goal(args["goal"]), recorded(task_vars)
        if not (host and host.maintenance and host.node):
            return {"skipped": True}
        session = Session(host, host.maintenance, host.node, module_runner(self, task_vars))
        result: dict[str, Any] = {"skipped": goal is not Goal.DRAIN and not host.node.holds}
        try:
            if not result["skipped"]:
                gpu = task_vars["__gpu_detection"].get("ansible_facts", {}).get("gpu")
                session.pursue(session.request(goal), gpu)
        except GpuError as error:
            result = failed(error)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return {
            **result,
            "changed": session.changed,
            "is_left_out": session.node.is_out and not session.node.holds,
            "plan_id": host.plan_id,
            "node": json.dumps(asdict(session.node)),
        }
