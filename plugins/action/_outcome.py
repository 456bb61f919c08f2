# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""End a host's run: say what needs attention, and fail the host unless it is as asked."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._controller.terminal import plain, show
from ..plugin_utils._inventory.host import recorded


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec(
            {
                "steps": {"type": "list", "elements": "dict", "default": []},
                "summed_up": {"type": "bool", "default": False},
            }
        )
        host = recorded(task_vars)
        if not host:
            return {"skipped": True}
        status = "unreachable" if host.outcome == "unreachable" else "failed"
        if args["summed_up"]:
            return {status: True, "msg": "See the table above."}
        for step in args["steps"]:
            host.take_fleet_step(step)
        notes = (found.message for found in host.findings if found.level != "refusal")
        show(plain(f"{host.name}: {note}") for note in notes)
        return {status: True, "msg": "\n".join(host.problems)} if host.problems else {}
