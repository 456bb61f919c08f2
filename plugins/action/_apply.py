# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Change a host, once the way is clear: with a role's variables, or with a module's own options.

meta/runtime.yml says which public modules come through here.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ansible.plugins.action.normal import ActionModule as Normal

from ..module_utils._base.errors import GpuError, RefusedError
from ..module_utils._base.plan import Impact
from ..module_utils._base.values import switch
from ..plugin_utils._controller.task import Result, Task, failed
from ..plugin_utils._inventory import profile
from ..plugin_utils._roll.clearance import Clearance

_ROLES = {"rocm_release": "rocm", "gpu_partition": "gpu_partition"}  # by module
_MOST_RUNS = 4  # One for each impact, and two for a drain that someone lifts in between.


class ActionModule(Normal):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        task = Task(self, task_vars)
        if role := _ROLES.get(task.own.action.rpartition(".")[2]):
            return _guarded(task, role, task.own.args, partial(super().run, tmp, task_vars))
        roles = [r for r in task_vars["__gpu_host"]["pending"] if profile.step_of(r) == task.step]
        return _apply_roles(task, roles)


def _apply_roles(task: Task, roles: list[str]) -> dict[str, Any]:
    """In order, as far as the first that fails. Its result stands for all."""
    results: list[Result] = []
    for role in roles:
        results.append(_apply_role(task, role))
        if results[-1].get("failed"):
            break
    plans = [result["plan"] for result in results if "plan" in result]
    return {
        **(results[-1] if results else {"skipped": True}),
        "changed": any(result.get("changed") for result in results),
        "diff": [diff for result in results for diff in result.get("diff", [])],
        "plan": {
            part: [x for plan in plans for x in plan[part]] for part in ("changes", "findings")
        },
    }


def _apply_role(task: Task, role: str) -> Result:
    options = {**profile.options(role, task.variables), **task.given}
    secret = profile.take_secret(options)
    detected = task.vars.get("__gpu_detection", {}).get("ansible_facts")
    request = {
        "options": options,
        "devices": detected["gpu"]["devices"] if detected else [],
        "sysroot": profile.sysroot(task.variables),
    }
    return _guarded(task, role, options, partial(task.run, "_apply", role, request, secret))


def _guarded(task: Task, role: str, options: Result, run: Callable[[], Result]) -> dict[str, Any]:
    try:
        allowed = switch(options.get("allow_busy_gpu"), "allow_busy_gpu") == "on"
        clearance = Clearance(task)
        clearance.begin(role)
        if task.own.async_val:  # Its result comes too late to run it again.
            reboots = switch(options.get("reboot"), "reboot") == "on"
            with suppress(RefusedError):  # The host then stops, if it has a change to make.
                clearance.clear(Impact.REBOOT if reboots else Impact.GPU, role, allowed=allowed)
        for _run in range(_MOST_RUNS):
            result = dict(run())
            if not (uncleared := result.pop("uncleared", None)):
                break
            clearance.clear(Impact(uncleared), role, allowed=allowed)
    except GpuError as error:
        return failed(error)
    return result
