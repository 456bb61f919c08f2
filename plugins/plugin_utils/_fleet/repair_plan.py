"""Plan one host for a repair. No role is applied, but one with nothing to do pays its debt."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils._base.plan import Change, Finding, Impact
from ...module_utils._health.verdict import Fault, Verdict
from ...module_utils._maintenance.record import REPAIR
from .._controller.task import Result
from .._inventory import maintenance, profile
from .._roll import course
from .planning import Planner
from .settings import read_settings

_ONLY_PORTS = "No repair can mend that, so the node is left as it is."


class RepairPlanner(Planner):
    def plan(self, detection: Result) -> None:
        """Detection fails on a GPU that hangs, and a reboot may be just what that needs."""
        host = self.host
        gpu = detection.get("ansible_facts", {}).get("gpu")
        if gpu:
            host.take_hardware(gpu)
        self._is_amd = not gpu or host.vendor == "amd" or bool(detection.get("set_up_for_amd"))
        with host.refusing():
            host.fleet_settings = read_settings(host.scope, self.variables)
            if self._is_amd and (plans := self._run_planners(gpu)):
                self._take(plans)

    def _run_planners(self, gpu: Result | None) -> dict[str, Any]:
        roles = [
            r for r in maintenance.VITAL_ROLES if gpu and profile.is_asked_for(r, self.variables)
        ]
        asked = {"rocm": {}, **{role: profile.options(role, self.variables) for role in roles}}
        self._ask_for_maintenance(asked)
        settings = self.host.maintenance or maintenance.read_settings(self.variables)
        asked[REPAIR] = {"gate": asdict(settings.gate), "acceptance_user": settings.acceptance_user}
        if not (result := self._ask_host(asked, gpu, has_node=False)):
            return {}
        plans: dict[str, Any] = result["plans"]
        self.host.state["rocm"] = plans["rocm"]["state"]
        self.host.checked = [REPAIR, *(role for role in roles if _is_as_asked(plans[role]))]
        return plans

    def _take(self, plans: dict[str, Any]) -> None:
        host, state = self.host, plans[REPAIR]["state"]
        host.take_plan(maintenance.ROLE, plans[maintenance.ROLE])
        host.state["gpu_health"] = state
        faults = [Fault(**each) for each in state.get("findings", ())]
        for message in (*state.get("warnings", ()), *state.get("errors", ())):
            host.notice(message)
        for fault in faults:
            host.add(Finding("health", "refusal" if fault.repaired else "drift", fault.message))
        is_mendable = any(fault.remembered or not fault.inferred for fault in faults)
        if is_mendable or course.is_stuck(host) or not state:
            host.findings += [Finding(**each) for each in plans[REPAIR]["findings"]]
            self._judge_kernel(plans.get("kernel"))
            self._take_on(Verdict(None, faults, [], []).summary if faults else "a held node")
        elif faults:
            host.notice(_ONLY_PORTS)
        if host.problems:
            host.outcome, host.pending, host.changes = "refused", [], {}

    def _judge_kernel(self, kernel: Result | None) -> None:
        """The reboot's own guard would find this only after the drain."""
        if not kernel:
            return
        self.host.state["kernel"] = kernel["state"]
        if maintenance.may_reboot(self.variables) and kernel["state"].get("next_is_fit") is False:
            causes = " ".join(each["message"] for each in kernel["findings"])
            self.host.stop("refused", f"It cannot be rebooted. {causes}")

    def _take_on(self, subject: str) -> None:
        host = self.host
        reboots = maintenance.may_reboot(self.variables)
        steps = [("reboot", "the host")] * reboots + [("prove", "the GPUs"), ("clear", subject)]
        host.pending, host.impact = [REPAIR], Impact.REBOOT if reboots else Impact.GPU
        host.changes[REPAIR] = [Change(*step, disruptive=True) for step in steps]


def _is_as_asked(plan: Result) -> bool:
    return not plan["has_work"] and all(each["level"] != "refusal" for each in plan["findings"])
