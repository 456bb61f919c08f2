"""The roll of a fleet: whose turn it is. It does no input or output, and has no clock.

    QUEUED -> CALLED -> DRAINING -> CHANGING -> DONE or FAILED
       '-> PASSED          '-> OVERDUE -> WAITING

A host that takes its node out of service needs one of the window's places. The others, whose change
disturbs no job or whose node is out already, go in a lane of their own of the same width.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from itertools import accumulate

from ...module_utils._maintenance.marks import Prospect


class Stage(Enum):
    QUEUED = auto()
    CALLED = auto()
    DRAINING = auto()
    OVERDUE = auto()  # It has outlasted its timeout, and is watched while the roll goes on.
    CHANGING = auto()
    # In the others, the run is through with the host.
    DONE = auto()
    FAILED = auto()
    WAITING = auto()
    PASSED = auto()


MOVING = (Stage.CALLED, Stage.DRAINING, Stage.CHANGING)
BEGUN = (*MOVING, Stage.OVERDUE)


class Fitness(IntEnum):
    """As the run found the node. A failure stops no fitter host."""

    FIT = 0
    DOUBTFUL = 1  # sick, or taken out by someone else
    HELD = 2  # Its failure is no news, and stops nobody.


@dataclass
class Seat:
    host: str
    node: str = ""  # its scheduler's name for it
    needs_place: bool = True
    has_place: bool = False
    was_out: bool = False  # An earlier run has left it in its place.
    fitness: Fitness = Fitness.FIT
    ends: float = 0  # when its work does
    seen_at: float = 0  # when `ends` was read
    stage: Stage = Stage.QUEUED
    awaited: str = ""
    is_proof: bool = False  # It was changed, and is back.


@dataclass
class Window:
    ramp: list[int]
    max_failures: int
    seats: dict[str, Seat]  # by host
    outsiders: set[str] = field(default_factory=set)  # nodes that are out for another run's roll
    held: set[str] = field(default_factory=set)  # nodes that this run leaves held
    floor: str = ""  # the host that may change what all nodes share

    def at(self, *stages: Stage) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.stage in stages]

    def queue(self) -> list[Seat]:
        return sorted(self.at(Stage.QUEUED), key=lambda s: (not s.has_place, s.fitness, s.ends))

    def out(self) -> list[str]:
        """Those that have the places."""
        return [*(s.host for s in self.seats.values() if s.has_place), *sorted(self.outsiders)]

    def size(self, *, needs_place: bool = True) -> int:
        """A step of the ramp lasts until as many hosts are back as it lets out."""
        back = sum(s.is_proof and s.needs_place == needs_place for s in self.seats.values())
        steps = zip(self.ramp, accumulate(self.ramp))
        return next((size for size, until in steps if back < until), self.ramp[-1])

    def stopped(self) -> list[Fitness]:
        """The kinds of host for which the budget of failures is spent."""
        failed = [s.fitness for s in self.at(Stage.FAILED) if s.fitness < Fitness.HELD]
        return [kind for kind in Fitness if sum(f <= kind for f in failed) > self.max_failures]

    def advance(self) -> None:
        """Call whoever may start. After any change to a seat."""
        stopped, full = self.stopped(), set()
        for seat in self.at(Stage.CALLED):
            if seat.fitness in stopped and not seat.was_out:
                seat.stage, seat.has_place = Stage.QUEUED, False
        for seat in self.at(*BEGUN):  # Its change has turned out to need a place.
            if seat.needs_place and not seat.has_place and seat.fitness not in stopped:
                seat.has_place = len(self.out()) < self.size()
        for seat in self.queue():
            if seat.fitness in stopped:
                seat.stage, seat.awaited = Stage.PASSED, self.why_stopped()
            elif seat.has_place or (seat.needs_place not in full and self._has_room(seat)):
                seat.stage, seat.has_place = Stage.CALLED, seat.needs_place
            else:
                full.add(seat.needs_place)
        if not self.at(*BEGUN):
            why = (
                f"the window of {self.size()} is taken by {_listed(self.out())}. Run again once "
                "there is room, or raise gpu_serial"
            )
            for seat in self.at(Stage.QUEUED):
                seat.stage, seat.awaited = Stage.PASSED, why

    def why_stopped(self) -> str:
        failed = [s.host for s in self.at(Stage.FAILED) if s.fitness < Fitness.HELD]
        budget = f"gpu_maintenance_max_failures is {self.max_failures}"
        return f"{_listed(failed)} failed, and {budget}. Mend the cause, and run again"

    def see(self, outlook: Mapping[str, Prospect], now: float) -> None:
        """Those that are called and have not begun are chosen again, by how things stand now."""
        for seat in self.seats.values():
            if seat.node in outlook:
                seat.ends, seat.seen_at = outlook[seat.node].ends, now
        known = self.held | {seat.node for seat in self.seats.values()}
        self.outsiders -= outlook.keys()
        self.outsiders |= {name for name in outlook.keys() - known if outlook[name].is_in_roll}
        for seat in self.at(Stage.CALLED):
            if seat.node in outlook and seat.needs_place and not seat.was_out:
                seat.stage, seat.has_place = Stage.QUEUED, False

    def may_change(self, seat: Seat) -> bool:
        """An earlier run may have left more nodes draining than this run's canary allows."""
        others = [s for s in self.at(Stage.CHANGING) if s is not seat]
        changing = sum(s.has_place == seat.has_place for s in others)
        return changing < self.size(needs_place=seat.needs_place)

    def goes_on(self) -> bool:
        """Whether there is more to the run than overdue nodes and its last changes."""
        has_more = self.at(Stage.CHANGING) and self.at(Stage.QUEUED)
        return bool(has_more or self.at(Stage.CALLED, Stage.DRAINING))

    def leave(self, seat: Seat, stage: Stage, *, keeps_place: bool = False) -> None:
        seat.stage, seat.has_place = stage, keeps_place
        if self.floor == seat.host:
            self.floor = ""

    def _has_room(self, seat: Seat) -> bool:
        moving = self.at(*MOVING)
        is_first = not any(s.is_proof and s.needs_place for s in self.seats.values())
        if seat.fitness and is_first and any(s.needs_place and not s.fitness for s in moving):
            return False  # The canary is a fit node, where there is one.
        taken = self.out() if seat.needs_place else [s for s in moving if not s.needs_place]
        return len(taken) < self.size(needs_place=seat.needs_place)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)
