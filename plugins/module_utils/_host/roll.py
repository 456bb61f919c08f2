"""What a roll asks of a host. Each answer ends with a view of how the host then stands."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, TypedDict

from .._base.errors import GpuError, OutageError
from .._base.plan import Impact
from .._hardware.facts import detect
from .._health import settings as health
from .._health.check import check
from .._maintenance import drain, guard, services, store
from .._maintenance.marks import Kind
from .._maintenance.record import Record
from .._system.footprint import is_set_up

Object = dict[str, Any]


class HostView(TypedDict):
    hostname: str
    record: Object | None
    lease_left: int
    is_locked: bool
    paused: list[str]
    running: list[str]


class SlurmView(TypedDict, total=False):
    """Either `error` and `is_outage`, or all the rest."""

    name: str
    is_local: bool
    gres: str
    standing: Object
    work: list[str]
    awaited: list[str]
    error: str
    is_outage: bool


def serve(operation: str, arguments: Object, fence: Object | None, slurm: Object | None) -> Object:
    """With a `fence`, the operation runs only if the record is still the one that it names.

    `slurm` has the name of a Slurm node to describe as well.
    """
    work = partial(_OPERATIONS[operation], **arguments)
    answer = {"answer": work()} if fence is None else _fenced(fence["record"], work)
    return {**answer, "view": view(), "slurm": slurm and slurm_view(slurm["name"])}


def view() -> HostView:
    record = store.load()
    return {
        "hostname": os.uname().nodename,
        "record": record.as_dict() if record else None,
        "lease_left": store.lease_left(record) if record else 0,
        "is_locked": store.is_locked(),
        "paused": services.paused(),
        "running": services.running(record.services) if record else [],
    }


def slurm_view(name: str | None) -> SlurmView:
    """The state is read before the jobs, so that none can have started in between."""
    try:
        node, is_local = drain.reach(name)
        status = node.status()
        return {
            "name": node.name,
            "is_local": is_local,
            "gres": status.gres,
            "standing": asdict(drain.standing(node, status)),
            "work": drain.work_on(node, status),
            "awaited": drain.awaited(status, is_local=is_local),
        }
    except GpuError as error:
        return {"error": str(error), "is_outage": isinstance(error, OutageError)}


def _fenced(expected: Object | None, operation: Callable[[], object]) -> Object:
    try:
        with store.locked():
            if store.load() == (expected and Record.parse(expected)):
                return {"answer": operation()}
    except store.LockedError:
        pass
    return {"is_stale": True}


def _save(record: Object | None) -> None:
    store.save(Record.parse(record) if record else None)


def _examine(sysroot: str, expected_gpus: int, ignore: Sequence[str]) -> Object:
    """What the run leaves unset is as the host's own health check has it."""
    own = health.load()
    ignored = ignore or own.ignore
    verdict = check(sysroot, expected_gpus or own.expected_gpus, ignored)
    faults = [fault.message for fault in verdict.findings] or verdict.errors
    if verdict.gpus == 0 and is_set_up() and not faults:
        faults = ["It was set up for GPUs, and has none. Check lspci and the BMC's log."]
    listed = None if verdict.gpus is None else detect(sysroot, None, None)["devices"]
    return {
        "faults": faults,
        "addresses": listed and [device["address"] for device in listed],
        "ignored": list(ignored),
    }


def _pause(units: Sequence[str]) -> None:
    services.pause(units)


def _unpause() -> None:
    services.unpause()


def _drain(name: str | None, kind: Kind, text: str) -> None:
    drain.drain(drain.reach(name)[0], kind, text)


def _give_back(name: str | None, kind: Kind, lost: str | None, retire: bool) -> None:
    node, is_local = drain.reach(name)
    # Without a check that acts, nothing would ever lift its mark.
    keeps_health = not is_local or (os.path.exists(health.PATH) and health.load().slurm)
    drain.give_back(node, kind, lost=lost, retire=retire, keeps_health=keeps_health)


def _guard_reboot(allowed: bool) -> None:
    guard.refuse_if_busy(Impact.REBOOT, allowed=allowed)


_OPERATIONS: dict[str, Callable[..., object]] = {
    "look": lambda: None,
    "save": _save,
    "pause": _pause,
    "unpause": _unpause,
    "examine": _examine,
    "drain": _drain,
    "give_back": _give_back,
    "guard_reboot": _guard_reboot,
}
