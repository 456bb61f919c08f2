"""The host's own guard, just before a disruptive step. What it cannot tell, it refuses."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from .._base.errors import GpuError, RefusedError
from .._base.plan import Finding, Impact, Plan
from .._system.busy import in_use, kfd_holders
from .._system.slurm import Node, UnknownNodeError, find_node, local_jobs
from . import drain, store
from .record import Record

# The action plugin _guarded sets these for the module that it runs.
RUN = "GPUFLEET_RUN"  # if that run holds the node
CLEARED = "GPUFLEET_CLEARED"  # the impact that it has cleared, if it has more to look at
WOULD_DRAIN = "GPUFLEET_WOULD_DRAIN"  # in check mode

LOST = "This run has lost its hold on the node to another, and changes nothing more."
REMEDY = "Drain the host, or run site.yml with gpu_drain."


class UnclearedError(RefusedError):
    """The controller has to clear the way, and then run the module again."""

    def __init__(self, impact: Impact) -> None:
        super().__init__("The node is not drained and empty. Leave it drained, and run again.")
        self._impact = impact

    @property
    def details(self) -> dict[str, object]:
        return {**super().details, "uncleared": int(self._impact)}


@contextmanager
def changing() -> Iterator[None]:
    """Around a module's work. No other run takes the node over in the middle of it."""
    if RUN not in os.environ:
        yield
        return
    with store.locked():
        record = _own_record()
        try:
            yield
        finally:
            store.save(record)


def refuse_if_busy(impact: Impact, *, allowed: bool = False, remedy: str = REMEDY) -> None:
    """`allowed` accepts the harm to jobs where nothing drains them."""
    if impact is Impact.NONE or WOULD_DRAIN in os.environ:
        return
    if impact > int(os.environ.get(CLEARED, Impact.REBOOT)):
        raise UnclearedError(impact)
    if RUN in os.environ:
        _require_empty(_own_record(), impact)
    else:
        refuse_if_held()
    if not allowed and (users := busy(impact)):
        raise RefusedError(f"{users} {remedy}")


def refuse_if_held() -> None:
    if (record := store.load()) and not record.is_parked:
        raise RefusedError(
            f"The node is under maintenance by {record.holder}. Let that end or, if it was killed, "
            "run site.yml to finish it."
        )


def note_if_busy(plan: Plan, remedy: str = REMEDY) -> None:
    if plan.impact and (users := busy(plan.impact)):
        plan.findings.append(Finding("busy", "notice", f"{users} {remedy}"))


def busy(impact: Impact) -> str | None:
    """Who would be disturbed. A job may hold its GPUs without having opened them yet."""
    holders = kfd_holders()
    return in_use(holders) if holders else slurm_work(impact)


def slurm_work(impact: Impact) -> str | None:
    try:
        jobs = _slurm_jobs(impact)
    except GpuError as error:
        return f"Slurm does not say whether jobs run here: {error}"
    return f"Slurm has work here: {', '.join(jobs)}." if jobs else None


def _slurm_jobs(impact: Impact) -> list[str]:
    steps = [f"job {job}" for job in dict.fromkeys(local_jobs())]
    node = find_node(running_only=True)
    try:
        return _disturbed(node, impact, steps) if node else steps
    except UnknownNodeError:
        return steps


def _disturbed(node: Node, impact: Impact, steps: list[str]) -> list[str]:
    """Where Slurm does not hand out the GPUs, any job may use them."""
    used = re.findall(r"(?:^|,)(gpu|shard|mps):(?:[^:,]+:)?([0-9]+)", node.status().gres_used)
    gpus_are_free = "gpu" in dict(used) and not any(int(count) for _name, count in used)
    return [] if gpus_are_free and impact is Impact.GPU else node.jobs() or steps


def _own_record() -> Record:
    record = store.load()
    if not (record and record.is_held_by(os.environ[RUN])):
        raise GpuError(LOST)
    return record


def _require_empty(record: Record, impact: Impact) -> None:
    if record.scheduler != "slurm":  # Only the controller can ask Kubernetes.
        return
    try:
        node, _is_local = drain.reach(record.node)
        status = node.status()
        is_empty = status.is_drained and not drain.work_on(node, status)
    except GpuError:
        is_empty = False
    if not is_empty:
        raise UnclearedError(impact)
