# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Drain or uncordon one Node. As an action it runs in Ansible's own Python, on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils._base.errors import GpuError
from ..module_utils._base.plan import Impact
from ..module_utils._base.values import duration, text
from ..plugin_utils._controller.progress import Wait
from ..plugin_utils._controller.task import Action, Result, Task, failed
from ..plugin_utils._inventory.maintenance import read_gate
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.eviction import Rules
from ..plugin_utils._kubernetes.nodes import find_node
from ..plugin_utils._roll.alone import Alone
from ..plugin_utils._roll.kubernetes import Kubernetes
from ..plugin_utils._roll.machine import Examination
from ..plugin_utils._roll.remote import Remote
from ..plugin_utils._roll.session import connected, examine

_IMPACTS = {"gpu": Impact.GPU, "all": Impact.REBOOT, "none": Impact.NONE}
_ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["drained", "schedulable"], "required": True},
    "kubeconfig": {"type": "path", "required": True},
    "context": {"type": "str"},
    "evict": {"type": "str", "choices": list(_IMPACTS), "default": "gpu"},
    "evict_jobs": {"type": "bool", "default": False},
    "force": {"type": "bool", "default": False},
    "delete_emptydir_data": {"type": "bool", "default": False},
    "reason": {"type": "str", "default": "maintenance"},
    "timeout": {"type": "raw", "default": 1800},
}


class ActionModule(Action):
    def work(self, task: Task) -> Result:
        _result, args = self.validate_argument_spec(_ARGUMENT_SPEC)
        try:
            with connected(args["kubeconfig"], args["context"] or None) as api:
                return self._work(api, args, task)
        except GpuError as error:
            return {"timed_out": False, **failed(error)}

    def _work(self, api: Api, args: dict[str, Any], task: Task) -> dict[str, Any]:
        name, wait = args["name"], Wait(args["name"], duration(args["timeout"], "timeout"))
        rules = Rules(args["force"], args["delete_emptydir_data"], args["evict_jobs"])
        node = Alone(Kubernetes(api, name, rules), wait, check=task.check)
        result: dict[str, Any] = {"held_by_other": any(node.standing.marks.less("module"))}
        if args["state"] == "schedulable":
            node.give_back(lambda: self._examine_own(api, name, task))
        else:
            node.drain(args["reason"], _IMPACTS[args["evict"]], waits=True)
            result["pods"] = node.found
        return {**result, "changed": node.changed}

    def _examine_own(self, api: Api, name: str, task: Task) -> Examination | None:
        """Only if the task runs for the Node's own host. A local connection may not lead there."""
        remote = Remote(task, fenced=False)
        is_named = False
        if not task.may_run_elsewhere:
            node_name = text(task.variables["gpu_kubernetes_node_name"])
            is_named = find_node(api, task.host_name, "", node_name)[0] == name
        if not is_named:
            try:
                hostname = remote.look().hostname
            except GpuError:  # The module asks nothing of a host that is not the Node's.
                return None
            if find_node(api, "", hostname, None)[0] != name:
                return None
        return examine(remote, read_gate(task.variables))
