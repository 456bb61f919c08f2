"""A window in words: how far the roll is, and how it would go."""

from __future__ import annotations

from copy import deepcopy
from datetime import datetime, timezone
from itertools import groupby
from typing import NamedTuple

from ...module_utils._base.wait import NEVER
from .._controller.terminal import plain
from .window import Fitness, Seat, Stage, Window

_MOST_NODES = 20  # Each of the others says for itself what it is waiting for.
_CHANGE_SECONDS = {True: 15 * 60, False: 60}  # a guess, by whether the node is taken out
_COUNTED = {
    "done": (Stage.DONE,),
    "out": (Stage.DRAINING, Stage.CHANGING),
    "waiting": (Stage.OVERDUE, Stage.WAITING),
    "to come": (Stage.QUEUED, Stage.CALLED),
}
_UNFIT = {Fitness.DOUBTFUL: "sick, or drained by someone else", Fitness.HELD: "held"}


class _Turn(NamedTuple):
    seat: Seat
    wait: float  # for its work to end
    end: float


def progress(window: Window) -> list[str]:
    counts = [f"{len(window.at(*stages))} {word}" for word, stages in _COUNTED.items()]
    for word, stage in (("failed", Stage.FAILED), ("not run", Stage.PASSED)):
        if found := window.at(stage):
            counts.append(f"{len(found)} {word}")
    lines = [
        f"  {seat.host}: {_doing(seat)}"
        for seat in window.at(*_COUNTED["out"], *_COUNTED["waiting"])
    ]
    lines += [f"  {node}: out for another run" for node in sorted(window.outsiders)]
    lines[_MOST_NODES:] = [f"  and {len(lines) - _MOST_NODES} more"] * (len(lines) > _MOST_NODES)
    if window.at(Stage.QUEUED):
        lines.append(f"  Those to come wait for a place in the window of {window.size()}.")
    return [f"Roll: {', '.join(counts)}.", *map(plain, lines)]


def forecast(window: Window, now: float, timeout: int) -> list[str]:
    """In paragraphs. The jobs that are running are all that it can know of."""
    if not any(seat.needs_place for seat in window.seats.values()):
        return []
    turns, passed = _rehearse(deepcopy(window), now)
    groups = groupby((turn.seat for turn in turns), key=lambda seat: _outlook(seat, now))
    order = [f"{', '.join(seat.host for seat in seats)} ({note})" for note, seats in groups]
    said = [f"Order: {'; '.join(order)}."] * bool(order)
    if passed:
        said.append(f"{len(passed)} would not be run, as {passed[0].awaited}.")
    elif (end := max(turn.end for turn in turns)) >= NEVER:
        said.append("The end cannot be estimated, as some work has no time limit.")
    else:
        time = datetime.fromtimestamp(end, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
        said.append(
            f"Estimated end: {time}, in {_span(end - now)}, if each job runs to its limit, no "
            f"other starts, and a node's change takes {_span(_CHANGE_SECONDS[True])}."
        )
    if late := [turn.seat.host for turn in turns if turn.wait > timeout]:
        said.append(f"May outlast gpu_maintenance_timeout, and be left waiting: {', '.join(late)}.")
    return list(map(plain, said))


def _rehearse(window: Window, now: float) -> tuple[list[_Turn], list[Seat]]:
    turns: list[_Turn] = []
    while True:
        queue = window.queue()
        window.advance()
        for seat in (seat for seat in queue if seat.stage is Stage.CALLED):
            wait = max(seat.ends - now, 0)
            turns.append(_Turn(seat, wait, now + wait + _CHANGE_SECONDS[seat.needs_place]))
        if not (begun := [turn for turn in turns if turn.seat.stage is Stage.CALLED]):
            return turns, window.at(Stage.PASSED)
        seat, _wait, now = min(begun, key=lambda turn: turn.end)
        seat.is_proof = True
        window.leave(seat, Stage.DONE)


def _doing(seat: Seat) -> str:
    if seat.stage is Stage.CHANGING:
        return "being changed"
    if not seat.awaited:
        return "about to drain" if seat.stage is Stage.DRAINING else "left out of service"
    return f"{'draining' if seat.stage is Stage.DRAINING else 'overdue'}, waits for {seat.awaited}"


def _outlook(seat: Seat, now: float) -> str:
    if seat.fitness:
        return _UNFIT[seat.fitness]
    if not seat.needs_place:
        return "not drained"
    if seat.ends >= NEVER:
        return "no time limit"
    return f"empty in {_span(seat.ends - now)}" if seat.ends else "idle"


def _span(seconds: float) -> str:
    minutes = max(round(seconds / 60), 1)
    if minutes < 120:
        return f"{minutes} min"
    return f"{round(minutes / 60)} h" if minutes < 48 * 60 else f"{round(minutes / 1440)} days"
