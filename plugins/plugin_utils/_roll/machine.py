"""The roll of one node, as a pure function from its record and what is seen to the next step.

    IN_SERVICE -> DRAINING -> EMPTY -> CHANGING -> REBOOTING -> CHECKING -> IN_SERVICE
                      |                    '----------'------------'-> HELD
                      '-> WAITING

The phase is never trusted for safety: whatever a step depends on is observed just before it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.guard import LOST
from ...module_utils._maintenance.marks import Standing
from ...module_utils._maintenance.record import ACCEPTANCE, Phase, Record
from .._inventory.placement import is_released
from .reasons import reason_for


class Goal(Enum):
    DRAIN = "drain"  # Hold the node, and let no more work start.
    EMPTY = "empty"
    CHANGE = "change"  # Clear the way for a disruptive step that follows at once.
    REBOOT = "reboot"
    CHECK = "check"
    RETURN = "return"
    HOLD = "hold"  # Something has failed.


class Action(Enum):
    QUEUE = auto()  # for a place in the window
    SAVE = auto()
    DRAIN = auto()
    WAIT = auto()
    SEND_AWAY = auto()  # Ask the work that can move to do so, and wait.
    PAUSE = auto()
    UNPAUSE = auto()
    EXAMINE = auto()
    PROVE = auto()
    FORGET = auto()
    # The others end the task.
    DONE = auto()
    PARK = auto()
    GIVE_BACK = auto()
    REFUSE = auto()
    FAIL = auto()


class Step(NamedTuple):
    action: Action
    record: Record | None  # to be saved before the action
    message: str = ""


@dataclass(frozen=True)
class Request:
    goal: Goal
    claim: Record  # that of a node which this run is the first to take
    impact: Impact = Impact.NONE
    may_drain: bool = True  # Otherwise it only finishes what an earlier run began.
    has_held: bool = False
    checks_rocm: bool = False
    verified: frozenset[str] = frozenset()  # the roles whose plans are empty by the check
    cause: str = ""
    has_timed_out: bool = False
    is_called_off: bool = False  # because of other nodes' failures
    returns_untouched: bool = False  # A node whose drain failed is better off in service.


class Examination(NamedTuple):
    faults: tuple[str, ...]
    addresses: tuple[str, ...] | None  # None, if the GPUs could not be listed
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observation:
    request: Request
    standing: Standing | None  # None, while the scheduler does not answer
    outage: str = ""
    is_holder_alive: bool = False
    has_place: bool = False  # in the window
    is_locked: bool = False  # A module is changing the host.
    work: tuple[str, ...] = ()  # that the request's impact would disturb
    has_jobs: bool = False  # among that work
    awaited: tuple[str, ...] = ()  # before the scheduler can take the node back
    running: tuple[str, ...] = ()  # of the record's services
    is_paused: bool = False
    examination: Examination | None = None  # since the last wait
    is_proven: bool = False
    is_late: bool = False


def next_step(record: Record | None, seen: Observation) -> Step:
    request = seen.request
    if not (record and record.is_held_by(request.claim.holder.run)):
        return _take(record, seen)
    if not seen.standing:
        if request.goal is Goal.HOLD and seen.is_late:
            return Step(Action.PARK, replace(record, phase=Phase.HELD, cause=request.cause))
        return Step(Action.WAIT, record, seen.outage)
    if not seen.standing.is_overwritten:
        record = replace(record, others=str(seen.standing.marks.less("roll")))
    if request.goal is Goal.HOLD:
        return _hold(record, seen, seen.standing)
    if request.goal in (Goal.CHECK, Goal.RETURN):
        return _return(record, seen, seen.standing)
    return _clear(record, seen, seen.standing)


def _take(record: Record | None, seen: Observation) -> Step:
    request, standing = seen.request, seen.standing
    if request.has_held:
        return Step(Action.FAIL, record, LOST)
    if request.goal in (Goal.CHECK, Goal.RETURN, Goal.HOLD):
        return Step(Action.DONE, record)
    if record and not record.is_parked and seen.is_holder_alive:
        return Step(Action.REFUSE, record, in_other_hands(record))
    if seen.is_locked:
        return Step(Action.WAIT, record, "an earlier run's change to end")
    if not standing:
        return Step(Action.WAIT, record, seen.outage)
    if record and is_released(standing):
        return Step(Action.FORGET, record)
    if not (record or (request.impact and request.may_drain)):
        return Step(Action.DONE, None)
    if standing.obstacle and request.impact:
        return Step(Action.REFUSE, record, standing.obstacle)
    if request.impact and not (standing.is_drained or seen.has_place):
        return Step(Action.QUEUE, record)
    if record:
        return Step(Action.SAVE, _taken_over(record, request))
    return Step(Action.SAVE, replace(request.claim, others=str(standing.marks)))


def in_other_hands(record: Record) -> str:
    return (
        f"It is under maintenance by {record.holder}. Let that run end. One that was killed on "
        "another controller loses its hold five minutes after its last step, or 12 hours if that "
        "was in gpu_maintenance_tasks."
    )


def _taken_over(record: Record, request: Request) -> Record:
    """What an earlier run asked for stays asked for."""
    claim = request.claim
    return replace(
        record,
        holder=claim.holder,
        phase=Phase.DRAINING,
        gpus={**claim.gpus, **record.gpus},
        expected_gpus=claim.expected_gpus or record.expected_gpus,
        asked=_union(record.asked, claim.asked),
        owed=_union(record.owed, claim.owed),
        acceptance_user=claim.acceptance_user or record.acceptance_user,
        burn_in=claim.burn_in or record.burn_in,
        services=_union(record.services, claim.services),
        note=claim.note or record.note,
        leaves=claim.leaves if request.checks_rocm else record.leaves,
    )


def _clear(record: Record, seen: Observation, standing: Standing) -> Step:
    request = seen.request
    asked, owed = _union(record.asked, request.claim.asked), _union(record.owed, request.claim.owed)
    record = replace(record, asked=asked, owed=owed)
    if not request.impact:
        is_touched = record.is_touched or request.goal is Goal.CHANGE
        return Step(Action.DONE, replace(record, is_touched=is_touched))
    owed = _union(owed, {ACCEPTANCE}.intersection(asked))
    record = replace(record, owed=owed, cause="", phase=Phase.DRAINING)
    if not standing.is_marked("roll", reason_for(record)):
        return Step(Action.DRAIN, record)
    if request.goal is Goal.DRAIN:
        return Step(Action.DONE, record)
    if seen.work:
        return Step(Action.SEND_AWAY, record)
    if seen.running:
        return Step(Action.PAUSE, record)
    if request.goal is Goal.EMPTY:
        return Step(Action.DONE, replace(record, phase=Phase.EMPTY))
    phase = Phase.REBOOTING if request.goal is Goal.REBOOT else Phase.CHANGING
    return Step(Action.DONE, replace(record, phase=phase, is_touched=True))


def _return(record: Record, seen: Observation, standing: Standing) -> Step:
    request = seen.request
    paid = request.verified | ({ACCEPTANCE} if seen.is_proven else set())
    owed = tuple(debt for debt in record.owed if debt not in paid)
    if record.retires and "rocm" not in owed:
        owed = ()
    record = replace(record, owed=owed, phase=Phase.CHECKING)
    if record.owed_roles:
        return _park(record, standing)
    if request.goal is Goal.CHECK and not standing.is_drained:  # Its GRES may yet change.
        return Step(Action.DRAIN, record)
    if seen.is_paused:
        return Step(Action.UNPAUSE, record)
    if not record.retires and (step := _unproven(record, seen)):
        return step
    if request.goal is Goal.CHECK:
        return Step(Action.DONE, record)
    if standing.fault and not record.retires:
        return Step(Action.FAIL, record, standing.fault)
    if seen.awaited and not record.retires:
        return Step(Action.WAIT, record, ", ".join(seen.awaited))
    return Step(Action.GIVE_BACK, record)


def _unproven(record: Record, seen: Observation) -> Step | None:
    if not seen.examination:
        return Step(Action.EXAMINE, record)
    if faults := all_faults(record.gpus, seen.examination):
        return Step(Action.FAIL, record, " ".join(faults))
    return Step(Action.PROVE, record) if ACCEPTANCE in record.owed else None


def all_faults(before: dict[str, str | None], found: Examination) -> list[str]:
    if found.addresses is None or "missing" in found.ignored:
        return list(found.faults)
    return [*lost_gpus(before, {*found.addresses, *found.ignored}), *found.faults]


def lost_gpus(before: dict[str, str | None], present: set[str]) -> list[str]:
    return [
        f"The GPU at {address}{f' (serial number {serial})' if serial else ''} is gone. Check "
        "lspci and the BMC's log, and power-cycle the host."
        for address, serial in before.items()
        if address not in present
    ]


def _hold(record: Record, seen: Observation, standing: Standing) -> Step:
    request = seen.request
    # Jobs end in time, if no more start. A pod that its budget holds may stay for ever.
    if not (record.is_touched or seen.has_jobs) and request.returns_untouched:
        return Step(Action.GIVE_BACK, record)
    if request.is_called_off and not record.is_touched:
        is_ready = not (seen.awaited or standing.fault)
        return Step(Action.GIVE_BACK, record) if is_ready else _park(record, standing)
    if request.has_timed_out and (seen.has_jobs or not record.is_touched):
        return _park(record, standing, still_drains=True)
    return _park(replace(record, cause=request.cause), standing)


def _park(record: Record, standing: Standing, *, still_drains: bool = False) -> Step:
    if not standing.is_marked("roll", reason_for(record)):
        return Step(Action.DRAIN, record)
    is_held = record.cause or (record.is_touched and not still_drains)
    phase = Phase.HELD if is_held else Phase.WAITING
    return Step(Action.PARK, replace(record, phase=phase))


def _union(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
