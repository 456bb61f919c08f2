"""Plan one host for the playbook maintain. It applies no role, and takes hosts without GPUs too."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Finding
from ...module_utils._base.values import switch, text
from ...module_utils._maintenance.record import MAINTAIN
from .._controller.task import Result
from .._inventory import maintenance
from .planning import Planner, succeeded
from .settings import read_settings

_NOTHING_ASKED = (
    "Nothing is asked of this host. Set gpu_maintenance_tasks, gpu_maintenance_patch or "
    "gpu_maintenance_reboot, or leave it out with --limit."
)


class MaintainPlanner(Planner):
    def __init__(
        self, *given: Any, find_tasks: Callable[[], str | None], before: str | None, **more: Any
    ) -> None:
        """`before` names the plan that has just been carried out."""
        super().__init__(*given, **more)
        self._find_tasks, self._before = find_tasks, before

    def plan(self, detection: Result) -> None:
        host = self.host
        with host.refusing():
            host.fleet_settings = read_settings(host.scope, self.variables)
            if not succeeded(host, detection):
                return
            gpu = self._take_hardware(detection)
            path = self._find_tasks()
            asked: dict[str, Any] = {"rocm": {}} if self._is_amd else {}
            asked[MAINTAIN] = {"wish": self._wish(path), "before": self._before}
            self._ask_for_maintenance(asked)
            if answer := self._ask_host(asked, gpu, has_node=False):
                self._take(answer["plans"], path)
            if self._is_amd:
                self._judge_hardware(gpu)
        if host.problems:
            host.pending = []
            host.outcome = "refused" if host.outcome == "ok" else host.outcome

    def _wish(self, path: str | None) -> dict[str, Any]:
        patch = switch(self.variables["gpu_maintenance_patch"], "gpu_maintenance_patch") == "on"
        reboot = maintenance.read_reboot(self.variables)
        if not (path or patch or reboot != "false"):
            raise GpuError(_NOTHING_ASKED)
        reason = text(self.variables["gpu_maintenance_reason"]) or ""
        tasks = path and os.path.basename(path)
        return {"tasks": tasks, "patch": patch, "reboot": reboot, "reason": reason}

    def _take(self, plans: dict[str, Any], path: str | None) -> None:
        host = self.host
        if rocm := plans.pop("rocm", None):
            host.state["rocm"] = rocm["state"]
        for name, plan in plans.items():
            host.take_plan(name, plan)
        host.state[MAINTAIN]["path"] = path
        host.checked = [MAINTAIN]
        host.pending = [MAINTAIN] * (MAINTAIN in host.changes)
        # What is left of the kernel's findings is for the report to count as drift.
        host.findings = [
            Finding("notice", "notice", each.message) if each.level == "drift" else each
            for each in host.findings
            if not (host.pending and each.kind == "reboot")
        ]
