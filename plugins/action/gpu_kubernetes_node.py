# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Drain or uncordon one Node. As an action it runs in Ansible's own Python, on the controller."""

from __future__ import annotations

from tempfile import TemporaryDirectory
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import GpuError
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.drain import Drain, TimedOutError, cordon_holder
from ..plugin_utils._kubernetes.pods import Rules

_ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["drained", "schedulable"], "required": True},
    "kubeconfig": {"type": "path", "required": True},
    "context": {"type": "str"},
    "evict": {"type": "str", "choices": ["gpu", "all", "none"], "default": "gpu"},
    "force": {"type": "bool", "default": False},
    "delete_emptydir_data": {"type": "bool", "default": False},
    "reason": {"type": "str", "default": "maintenance"},
    "timeout": {"type": "int", "default": 1800},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec(_ARGUMENT_SPEC)
        try:
            with TemporaryDirectory() as scratch:
                api = Api(args["kubeconfig"], args["context"] or None, scratch)
                return _work(Drain(api, args["name"], args["timeout"], self._task.check_mode), args)
        except GpuError as error:
            timed_out = isinstance(error, TimedOutError)
            return {"failed": True, "msg": str(error), "timed_out": timed_out}


def _work(drain: Drain, args: dict[str, Any]) -> dict[str, Any]:
    result = {"held_by_other": cordon_holder(drain.read()) == "other"}
    if args["state"] == "schedulable":
        return {**result, "changed": drain.give_back()}
    rules = Rules(args["evict"], args["force"], args["delete_emptydir_data"])
    changed, pods = drain.empty(rules, args["reason"])
    return {**result, "changed": changed, "pods": list(map(str, pods))}
