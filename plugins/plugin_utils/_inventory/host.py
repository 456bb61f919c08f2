"""All that a run knows of one host. The summary and the report have no other input."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict
from uuid import uuid4

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Change, Finding, Reported
from ...module_utils._hardware.count import counted_gpus
from .._kubernetes.nodes import Request
from .maintenance import Settings
from .placement import Placement

if TYPE_CHECKING:  # Each task's worker would import it anew.
    from ...module_utils._hardware.firmware import Firmware

REGISTER = "__gpu_host"
_ROLL_REGISTER = "__gpu_roll"
AS_ASKED = ("ok", "changed", "would_change")


class NodeState(TypedDict):
    """As the report shows it."""

    state: str
    holder: str | None
    reason: str | None
    since: str | None


@dataclass
class Host:
    name: str
    scope: str = ""  # the role or playbook that planned it
    play: str = ""
    job: str = ""  # what site.yml does in place of the roles
    outcome: str = "ok"  # docs/reference/site.md has the others
    vendor: str | None = None
    models: dict[str, int] = field(default_factory=dict)
    drivers: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)  # the roles that were asked for
    pending: list[str] = field(default_factory=list)  # the roles to apply
    state: dict[str, dict[str, Any]] = field(default_factory=dict)  # by role
    changes: dict[str, list[Change]] = field(default_factory=dict)  # by role
    findings: list[Finding] = field(default_factory=list)
    fleet_settings: dict[str, Any] = field(default_factory=dict)
    cluster_request: Request | None = None
    cards: dict[str, str | None] = field(default_factory=dict)  # serial numbers, by address
    firmware: Firmware | None = None
    impact: int = 0  # the highest of its changes
    downloads: bool = False
    maintenance: Settings | None = None
    node: Placement | None = None  # once its turn has come
    is_drained_for_change: bool = False
    next_step: str = ""  # of the role gpu_maintenance: drain, return or hold
    plan_id: str = field(default_factory=lambda: uuid4().hex)
    scheduler: NodeState | None = None

    @property
    def gpus(self) -> int:
        return sum(self.models.values())

    @property
    def has_drain(self) -> bool:
        return bool(self.maintenance and self.maintenance.drain)

    @property
    def problems(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.level == "refusal"]

    @property
    def is_settled(self) -> bool:
        """Whether nothing has stopped the host, and no change of its waits to be applied."""
        return not self.problems and not (self.pending and self.changes)

    def add(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)

    def notice(self, message: str) -> None:
        self.add(Finding("notice", "notice", message))

    def stop(self, outcome: str, message: str) -> None:
        """Nothing more is done to the host."""
        self.add(Finding(outcome if outcome == "unreachable" else "failure", "refusal", message))
        self.outcome = self.outcome if self.outcome in ("failed", "unreachable") else outcome
        self.pending = []

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except GpuError as error:
            self.stop("refused", str(error))

    def take_hardware(self, gpu: Mapping[str, Any]) -> None:
        devices = counted_gpus(gpu)
        drivers = {" ".join(filter(None, (d["driver"], d["driver_version"]))) for d in devices}
        self.vendor, self.drivers = gpu["vendor"], sorted(drivers - {""})
        self.models = dict(Counter(device["product_name"] for device in devices))
        self.cards = {device["address"]: device.get("serial_number") for device in devices}
        if self.scope == "gpu_report":  # Other runs parse the record often, and compare nothing.
            self.firmware = gpu.get("firmware")
        for warning in gpu["warnings"]:
            self.notice(warning)

    def take_plan(self, role: str, plan: Reported) -> None:
        self.state[role] = plan["state"]
        if plan["changes"]:
            self.changes[role] = [Change(**change) for change in plan["changes"]]
        self.impact = max(self.impact, plan["impact"])
        self.downloads |= plan["downloads"]
        for finding in plan["findings"]:
            if finding["kind"] == "busy":  # The planner judges it, once all plans are in.
                continue
            if finding["level"] == "notice":  # In the report, every other kind is drift.
                self.notice(finding["message"])
            else:
                self.add(Finding(**finding))

    def take_fleet_step(self, step: Mapping[str, Any]) -> None:
        """From the result of a task that ran once for all hosts."""
        for note in step.get("notes", {}).get(self.name, []):
            self.notice(note)
        if subjects := step.get("changes", {}).get(self.name):
            self.changes["gpu_kubernetes"] = [Change("update", subject) for subject in subjects]
            self.outcome = step["outcome"] if self.outcome == "ok" else self.outcome
        for message in step.get("refused", {}).get(self.name, []):
            self.stop("refused", message)
        if message := step.get("failures", {}).get(self.name):
            self.stop("failed", message)

    def as_result(self) -> dict[str, Any]:
        # As JSON, because hostvars would search every part of a structure for templates.
        record = json.dumps(asdict(self), default=str)
        read_by_tasks = ("outcome", "pending", "next_step", "downloads")
        return {
            **{name: getattr(self, name) for name in read_by_tasks},
            "stops_batches": self.outcome not in AS_ASKED,
            "scheduler": self.state.get("gpu_maintenance", {}),
            "record": record,
        }


def recorded(variables: Mapping[str, Any]) -> Host | None:
    """The host as its last plan and its roll have left it, unless it has had none."""
    record = variables.get(REGISTER, {}).get("record")
    if not record:
        return None
    host = Host(**(fields := json.loads(record)))
    host.findings = [Finding(**finding) for finding in fields["findings"]]
    host.changes = {role: [Change(**c) for c in each] for role, each in fields["changes"].items()}
    host.maintenance = fields["maintenance"] and Settings.parse(fields["maintenance"])
    rolled = variables.get(_ROLL_REGISTER, {})
    node = json.loads(rolled["node"]) if rolled.get("plan_id") == host.plan_id else fields["node"]
    host.node = node and Placement.parse(node)
    return host


def recorded_hosts(task_vars: Mapping[str, Any]) -> list[Host]:
    """The planned hosts of the current batch."""
    found = (recorded(task_vars["hostvars"][name]) for name in task_vars["ansible_play_batch"])
    return [host for host in found if host]
