"""Plan one host: every role that is asked for, in one run of one module."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import dropwhile
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Finding
from ...module_utils._base.values import is_unset
from ...module_utils._hardware.count import counted_gpus
from ...module_utils._host.roles import ROLES, removes_rocm
from ...module_utils._maintenance.record import MAINTAIN
from .._controller.task import Result, failure_message
from .._controller.variables import Variables
from .._inventory import maintenance, profile
from .._inventory.host import Host
from .._roll import course
from .cluster import cluster_request, needs_node
from .settings import read_settings

_WHOLE_PROFILE = ("site", "amd_gpu", "gpu_report")
_ALL_GONE = (
    "It was set up for AMD GPUs, and has none. Check lspci and the BMC's log. If they were taken "
    "out, set rocm_state: absent or gpu_vendor: cpu."
)
_NOT_ROOT = "The role needs root. Set become: true, and do not set ansible_become to false."


class Planner:
    def __init__(
        self,
        host: Host,
        variables: Variables,
        is_selected: Callable[[str], bool],
        run_module: Callable[[Result, str | None], Result],
        *,
        refuses_busy: bool = False,
    ) -> None:
        """`refuses_busy` is for a plan that is about to be applied."""
        self.host, self.variables = host, variables
        self.is_selected, self.run_module = is_selected, run_module
        self.facts: dict[str, Any] = {}
        self._refuses_busy = refuses_busy
        self._is_amd = self._was_amd = False

    def plan(self, detection: Result) -> None:
        """`detection` is what gpu_facts returned in this run. A cached fact is never trusted."""
        host = self.host
        with host.refusing():
            host.fleet_settings = read_settings(host.scope, self.variables)
        if (host.scope in ROLES and not ROLES[host.scope].needs_gpus) or detection.get("skipped"):
            self._plan_roles(None)
        elif succeeded(host, detection):
            gpu = self._take_hardware(detection)
            if self._was_amd and host.vendor != "amd":
                with host.refusing():
                    self._miss_gpus()
            self._plan_roles(gpu)
            self._judge_hardware(gpu)

    def _take_hardware(self, detection: Result) -> Result:
        gpu: Result = detection["ansible_facts"]["gpu"]
        self.host.take_hardware(gpu)
        self._is_amd = self.host.vendor == "amd"
        is_told = not is_unset(self.variables["gpu_vendor"])
        self._was_amd = bool(detection.get("set_up_for_amd")) and not is_told
        return gpu

    def _miss_gpus(self) -> None:
        """Without its GPUs, nothing says what the host should have. It can only be cleared."""
        host = self.host
        if host.scope not in (*_WHOLE_PROFILE, "rocm"):
            return
        if removes_rocm(self.variables.__getitem__):
            self._is_amd = True
        elif host.vendor == "cpu":
            host.add(Finding("gpu_count", "drift", _ALL_GONE))

    def _plan_roles(self, gpu: Result | None) -> None:
        host, asked = self.host, self._ask()
        has_request = has_node = False
        with host.refusing():
            self._ask_for_maintenance(asked)
        with host.refusing():
            has_request = self._serves_cluster()
            has_node = has_request and needs_node(self.variables)
        answer: Result = {"plans": {}}
        if asked or has_node or self._looks_at_kernel():
            with host.refusing():
                answer = self._ask_host(asked, gpu, has_node=has_node) or answer
        for role, plan in answer["plans"].items():
            host.take_plan(role, plan)
        if rocm := host.state.get("rocm"):
            self.facts["rocm"] = {name: rocm.get(name) for name in ("version", "reboot_required")}
        self._judge_busy(answer["plans"])
        # Without root, a refusal may be no more than a file that could not be read.
        needs_root = host.checked and (host.changes or host.problems) and host.scope != "gpu_report"
        if needs_root and answer.get("is_root") is False:
            host.stop("refused", _NOT_ROOT)
        if has_request:
            with host.refusing():
                host.cluster_request = cluster_request(self.variables, gpu, answer.get("node"))
        if not host.problems:
            # One role's change can give work to those after it, as a new driver does.
            host.pending = list(
                dropwhile(lambda r: not answer["plans"][r]["has_work"], host.checked)
            )
        elif host.outcome == "ok":
            host.outcome = "refused"

    def _ask(self) -> dict[str, dict[str, Any]]:
        """The options for each role's planner. Without any, a planner only observes."""
        host = self.host
        asked: dict[str, dict[str, Any]] = {}
        whole = host.scope in _WHOLE_PROFILE and self._is_amd
        for name, role in ROLES.items():
            with host.refusing():
                if whole and role.always_observed:
                    asked[name] = {}
                is_reported = whole and host.scope == "gpu_report" and self.is_selected(name)
                if is_reported and role.always_reported:
                    asked[name] = profile.options(name, self.variables)
                if self._is_wanted(name, whole=whole):
                    asked[name] = profile.options(name, self.variables)
                    host.checked.append(name)
        return asked

    def _ask_for_maintenance(self, asked: dict[str, dict[str, Any]]) -> None:
        host, variables = self.host, self.variables
        # A node that lost every GPU in its roll is no AMD host to detection.
        is_missed = self._was_amd and (host.vendor == "cpu" or not is_unset(variables["gpu_drain"]))
        is_reported = host.scope == "gpu_report"
        if (is_reported or host.scope == "site") and (self._is_amd or is_missed):
            host.maintenance = maintenance.read_settings(variables)
        elif host.job == MAINTAIN:
            host.maintenance = maintenance.without_gpus(maintenance.read_settings(variables))
        elif is_reported and self._looks_at_kernel():  # maintain may have left it out.
            with suppress(GpuError):
                host.maintenance = maintenance.without_gpus(maintenance.read_settings(variables))
        if not (settings := host.maintenance):
            return
        asked[maintenance.ROLE] = {
            "only_if_held": is_reported and not (self._is_amd or is_missed),
            "drain": settings.drain,
            "maintains": host.job == MAINTAIN,
            "only_reports": is_reported,
            "partitions": "gpu_partition" in asked,
            "slurm_node": settings.slurm_node,
            "gate": asdict(settings.gate),
            "acceptance": settings.acceptance,
            "acceptance_user": settings.acceptance_user,
            "gres_file": variables["slurm_gres_file"],
            "has_controller": not is_unset(variables["slurm_controller"]),
        }

    def _looks_at_kernel(self) -> bool:
        """A report under a sysroot is of another machine than the one whose kernel runs."""
        is_reported = self.host.scope == "gpu_report" and profile.sysroot(self.variables) == "/"
        return is_reported or bool(self.host.job)

    def _judge_busy(self, plans: Mapping[str, Result]) -> None:
        host = self.host
        found = [f["message"] for p in plans.values() for f in p["findings"] if f["kind"] == "busy"]
        will_drain = course.is_taken_out(host) or (host.scope == "gpu_report" and host.has_drain)
        if found and not will_drain and self._refuses_busy:
            host.stop("refused", found[0])
        elif found and not will_drain:
            host.notice(found[0])

    def _is_wanted(self, role: str, *, whole: bool) -> bool:
        if self.host.scope == role:
            return role != "rocm" or profile.is_asked_for(role, self.variables)
        return whole and self.is_selected(role) and profile.is_asked_for(role, self.variables)

    def _serves_cluster(self) -> bool:
        if self.host.scope == "site":
            return self.is_selected("gpu_kubernetes") and profile.has_cluster(self.variables)
        return self.host.scope == "gpu_kubernetes"

    def _ask_host(
        self, asked: dict[str, Any], gpu: Result | None, *, has_node: bool
    ) -> Result | None:
        """The module's result, unless it has failed."""
        secret = profile.take_secret(asked.get("rocm", {}))
        result = self.run_module(self._arguments(asked, gpu, has_node=has_node), secret)
        self.facts.update(result.get("ansible_facts", {}))  # the Python that Ansible found
        return result if succeeded(self.host, result) else None

    def _arguments(
        self, asked: dict[str, dict[str, Any]], gpu: Result | None, *, has_node: bool
    ) -> dict[str, Any]:
        package = self.variables["gpu_access_device_plugin_package"] if has_node else None
        return {
            "roles": asked,
            "kernel": self._looks_at_kernel(),
            "is_report": self.host.scope == "gpu_report",
            "devices": gpu["devices"] if gpu else [],
            "sysroot": profile.sysroot(self.variables),
            "node": {"vendor": self.host.vendor, "plugin_package": package} if has_node else None,
        }

    def _judge_hardware(self, gpu: Result) -> None:
        host = self.host
        unbound = sum(device["driver"] is None for device in counted_gpus(gpu))
        if unbound and not any(finding.kind == "no_driver" for finding in host.findings):
            remedy = "Install or load it, and see dmesg."
            message = f"{unbound} of {host.gpus} GPUs have no driver. {remedy}"
            host.add(Finding("no_driver", "drift", message))
        with host.refusing():
            if host.gpus < (expected := profile.expected_gpus(self.variables)):
                remedy = "Check lspci and the BMC's log, or correct gpu_expected_gpus."
                message = f"{host.gpus} GPUs found, {expected} expected. {remedy}"
                host.add(Finding("gpu_count", "drift", message))


def succeeded(host: Host, result: Result) -> bool:
    if result.get("unreachable"):
        host.stop("unreachable", "Unreachable. Check that it is up and that SSH lets you in.")
    elif result.get("failed"):
        host.stop("failed", failure_message(result))
    return not (result.get("unreachable") or result.get("failed"))
