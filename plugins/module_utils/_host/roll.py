"""What a roll asks of a host. Each answer ends with a view of how the host then stands."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial

from .._base.plan import Impact
from .._hardware.facts import detect
from .._health import settings as health
from .._health.check import check
from .._maintenance import drain, guard, services, store
from .._maintenance.marks import Kind
from .._maintenance.record import Record
from .._system.footprint import is_set_up
from . import repair
from .gate import Gate
from .view import Object, slurm_outlook, slurm_view, view


def serve(operation: str, arguments: Object, fence: Object | None, slurm: Object | None) -> Object:
    """With a `fence`, the operation runs only if the record is still the one that it names.

    `slurm` has the name of a Slurm node to describe as well.
    """
    work = partial(_OPERATIONS[operation], **arguments)
    answer = {"answer": work()} if fence is None else _fenced(fence["record"], work)
    return {**answer, "view": view(), "slurm": slurm and slurm_view(slurm["name"])}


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


def examine(sysroot: str, expected_gpus: int, ignore: Sequence[str]) -> Object:
    gate = Gate(sysroot, expected_gpus, ignore).completed()
    verdict = gate.verdict(check)
    faults = verdict.causes
    if verdict.gpus == 0 and is_set_up() and not faults:
        faults = ["It was set up for GPUs, and has none. Check lspci and the BMC's log."]
    listed = None if verdict.gpus is None else detect(sysroot, None, None)["devices"]
    return {
        "faults": faults,
        "addresses": listed and [device["address"] for device in listed],
        "ignored": list(gate.ignore),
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


def _maintain(name: str, **given: object) -> object:
    from .maintain import take_step  # Imported late, as every step of a roll would compile it.

    return take_step(name, **given)


clear_kernel = partial(_maintain, "clear_kernel")


def _guard_reboot(allowed: bool, tries: bool) -> None:
    clear_kernel(tries=tries)
    guard.refuse_if_busy(Impact.REBOOT, allowed=allowed)


_OPERATIONS: dict[str, Callable[..., object]] = {
    "look": lambda: None,
    "save": _save,
    "pause": _pause,
    "unpause": _unpause,
    "examine": examine,
    "outlook": slurm_outlook,
    "drain": _drain,
    "give_back": _give_back,
    "guard_reboot": _guard_reboot,
    "maintain": _maintain,
    "begin_repair": repair.begin,
    "examine_repair": repair.examine,
    "end_repair": repair.acquit,
}
