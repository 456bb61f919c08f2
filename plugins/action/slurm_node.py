# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Run the module in short turns, as it can show no progress and a job may run for days."""

from __future__ import annotations

from math import ceil
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._slurm.drain_options import ARGUMENT_SPEC
from ..plugin_utils._report.progress import INTERVAL, Wait


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec(ARGUMENT_SPEC)
        wait = Wait(args["name"] or task_vars["inventory_hostname"], args["timeout"])
        changed, turn = False, 2
        while True:
            result = self._turn({**args, "timeout": min(turn, ceil(wait.seconds_left))}, task_vars)
            changed, turn = changed or result.get("changed", False), INTERVAL
            if not (result.get("timed_out") and wait.seconds_left):
                return {**result, "changed": changed}
            wait.tell(result["waiting_for"])

    def _turn(self, args: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        try:
            return dict(self._execute_module("gpufleet.node.slurm_node", args, None, task_vars))
        except AnsibleConnectionFailure as error:
            # Under ignore_unreachable, the play would otherwise go on as if the node were empty.
            return {"failed": True, "msg": f"The host did not answer: {error}"}
