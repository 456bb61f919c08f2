# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Drain or resume one Slurm node. As an action, it can show progress while a job runs for days."""

from __future__ import annotations

from typing import Any

from ..module_utils._base.errors import GpuError, RefusedError
from ..module_utils._base.plan import Impact
from ..module_utils._base.values import duration
from ..plugin_utils._controller.progress import Wait
from ..plugin_utils._controller.task import Action, Result, Task, failed
from ..plugin_utils._inventory.maintenance import read_gate
from ..plugin_utils._roll.alone import Alone
from ..plugin_utils._roll.remote import Remote
from ..plugin_utils._roll.session import examine
from ..plugin_utils._roll.slurm import Slurm

_NO_ROOM = (
    "site.yml has left the node drained, and Slurm has replaced the reason, so this drain would "
    "not last. Run site.yml to finish that first."
)
_ARGUMENT_SPEC = {
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["drained", "schedulable"], "required": True},
    "reason": {"type": "str", "default": "maintenance"},
    "wait": {"type": "bool", "default": True},
    "timeout": {"type": "raw", "default": 1800},
}


class ActionModule(Action):
    def work(self, task: Task) -> Result:
        _result, args = self.validate_argument_spec(_ARGUMENT_SPEC)
        result: dict[str, Any] = {}
        try:
            self._work(args, task, result)
        except GpuError as error:
            result |= failed(error)
        return result

    def _work(self, args: dict[str, Any], task: Task, result: dict[str, Any]) -> None:
        gate = read_gate(task.variables)
        title = args["name"] or task.host_name
        wait = Wait(title, duration(args["timeout"], "timeout"))
        remote = Remote(task, fenced=False)
        node = Alone(Slurm(remote, args["name"]), wait, check=task.check)
        is_local = remote.slurm()["is_local"]
        others = str(node.standing.marks.less("module"))
        result.update(name=remote.slurm()["name"], held_by_other=others or None)
        try:
            if args["state"] == "schedulable":
                node.give_back(lambda: examine(remote, gate) if is_local else None)
            elif is_local and node.standing.obstacle:
                raise RefusedError(node.standing.obstacle)
            elif node.standing.is_overwritten and remote.look().record:
                raise RefusedError(_NO_ROOM)
            else:
                node.drain(args["reason"], Impact.REBOOT, waits=args["wait"])
        finally:
            result["changed"] = node.changed
            if args["state"] == "drained":
                result["jobs"] = node.left
