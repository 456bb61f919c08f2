# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Plan a host. As an action, it reads the roles' variables itself and runs no module in vain."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ..plugin_utils._controller.variables import Variables
from ..plugin_utils._fleet import tags
from ..plugin_utils._fleet.planning import Planner, Result
from ..plugin_utils._fleet.verification import verify
from ..plugin_utils._inventory.host import Host, recorded
from ..plugin_utils._inventory.placement import Placement
from ..plugin_utils._roll import course


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        # Without a scope, the task verifies the last plan.
        _result, args = self.validate_argument_spec(
            {"scope": {}, "in_batch": {"type": "bool"}, "failure": {"type": "dict"}}
        )
        before = None if args["scope"] else recorded(task_vars)
        if before and not before.pending and not args["failure"]:
            course.go_on(before, before, repartitioned=False, check=self._task.check_mode)
            return {**before.as_result(), "skipped": True}

        scope = before.scope if before else args["scope"]
        host = Host(task_vars["inventory_hostname"], scope, task_vars["ansible_play_name"])
        variables = Variables(task_vars, self._templar)
        self._facts: dict[str, Any] = {}
        planner = Planner(
            host,
            variables,
            partial(self._is_selected, task_vars, scope),
            partial(self._run_module, task_vars),
            refuses_busy=not (before or self._task.check_mode or scope == "gpu_report"),
        )
        planner.plan(task_vars.get("__gpu_detection", {}))
        if before:
            self._verify(before, host, args["failure"], task_vars)
        elif node := args["in_batch"] and task_vars["__gpu_preflight"]["nodes"].get(host.name):
            course.begin(host, Placement.parse(json.loads(node)), check=self._task.check_mode)

        result = {**host.as_result(), "steps": {role: planner.steps[role] for role in host.pending}}
        if warnings := list(variables.misspellings()):
            result["warnings"] = warnings
        if rocm := host.state.get("rocm"):
            self._facts["rocm"] = {name: rocm.get(name) for name in ("version", "reboot_required")}
        result["ansible_facts"] = self._facts
        if host.outcome in ("failed", "unreachable"):
            result["skipped"] = True  # "ok" would mislead, and _outcome fails the host
        return result

    def _verify(self, before: Host, after: Host, failure: Result | None, task_vars: Any) -> None:
        applied = {role: task_vars.get(f"__{role}_applied", {}) for role in before.pending}
        verify(before, after, applied, failure, check=self._task.check_mode)
        repartitioned = applied.get("gpu_partition", {}).get("changed", False)
        course.go_on(before, after, repartitioned=repartitioned, check=self._task.check_mode)

    def _is_selected(self, task_vars: Any, scope: str, role: str) -> bool:
        if scope in tags.TAGS:
            return role in task_vars[tags.REGISTER]["selected"]
        own = {role, *self._task.tags} - {"always"}
        return tags.is_selected(own, task_vars["ansible_run_tags"], task_vars["ansible_skip_tags"])

    def _run_module(self, task_vars: Any, arguments: dict[str, Any]) -> Result:
        try:
            result: Result = self._execute_module(
                "gpufleet.node._plans", arguments, None, task_vars
            )
        except AnsibleConnectionFailure:
            return {"unreachable": True}
        except AnsibleError as error:  # such as a missing sudo password
            return {"failed": True, "msg": str(error)}
        self._facts.update(result.get("ansible_facts", {}))  # the Python that Ansible has found
        return result
