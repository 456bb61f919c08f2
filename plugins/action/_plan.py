# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Plan a host for the role or playbook that `step` names, or with `verify` judge its last plan.

It reads the roles' variables itself, and runs no module in vain. It keeps a refusal or a failure in
its result, which is registered as __gpu_host, and does not fail.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from ..module_utils._maintenance.record import MAINTAIN, REPAIR
from ..plugin_utils._controller.task import Action, Result, Task
from ..plugin_utils._fleet import maintain_tasks, tags
from ..plugin_utils._fleet.maintain_plan import MaintainPlanner
from ..plugin_utils._fleet.planning import Planner
from ..plugin_utils._fleet.repair_plan import RepairPlanner
from ..plugin_utils._fleet.verification import verify
from ..plugin_utils._inventory.host import Host, recorded
from ..plugin_utils._inventory.placement import Placement
from ..plugin_utils._inventory.profile import step_of
from ..plugin_utils._roll import course


class ActionModule(Action):
    def work(self, task: Task) -> Result:
        before = recorded(task.vars) if task.step == "verify" else None
        failure = task.given.get("failure")
        if before and not before.pending and not failure:
            course.go_on(before, before, repartitioned=False, check=task.check)
            return {**before.as_result(), "skipped": True}

        scope = before.scope if before else task.step
        host = Host(task.host_name, scope, task.vars["ansible_play_name"])
        host.job = task.vars.get("__gpu_job", "")
        planner = _planner(task, host.job, before)(
            host,
            task.variables,
            partial(_is_selected, task, scope),
            partial(task.attempt, "_plan", "plan"),
            refuses_busy=not (before or task.check or scope == "gpu_report"),
        )
        planner.plan(task.vars.get("__gpu_detection", {}))
        if before:
            _verify(task, before, host)
        elif node := task.given.get("in_batch") and task.vars["__gpu_preflight"]["nodes"].get(
            host.name
        ):
            course.begin(host, Placement.parse(json.loads(node)), check=task.check)

        result = {**host.as_result(), "ansible_facts": planner.facts}
        if warnings := list(task.variables.misspellings()):
            result["warnings"] = warnings
        if host.outcome in ("failed", "unreachable"):
            result["skipped"] = True  # "ok" would mislead, and a later task fails the host
        return result


def _planner(task: Task, job: str, before: Host | None) -> Callable[..., Planner]:
    if job == MAINTAIN:
        find = partial(maintain_tasks.find, task)
        return partial(MaintainPlanner, find_tasks=find, before=before.plan_id if before else None)
    return RepairPlanner if job == REPAIR else Planner


def _verify(task: Task, before: Host, after: Host) -> None:
    steps = dict.fromkeys(map(step_of, before.pending))
    applied = {step: task.vars.get(f"__{step}_applied", {}) for step in steps}
    verify(before, after, applied, task.given.get("failure"), check=task.check)
    repartitioned = applied.get("gpu_partition", {}).get("changed", False)
    course.go_on(before, after, repartitioned=repartitioned, check=task.check)


def _is_selected(task: Task, scope: str, role: str) -> bool:
    if scope in tags.TAGS:
        return role in task.vars[tags.REGISTER]["selected"]
    own = {role, *task.own.tags} - {"always"}
    return tags.is_selected(own, task.vars["ansible_run_tags"], task.vars["ansible_skip_tags"])
