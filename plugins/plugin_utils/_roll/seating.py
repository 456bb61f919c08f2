"""From the fleet's plans to its window, and from a host's outcome back to its seat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._inventory.host import AS_ASKED, Host
from .._inventory.maintenance import ROLE
from .._inventory.placement import Placement
from . import course
from .window import Fitness, Seat, Stage, Window

_UNFINISHED = {"waiting": Stage.WAITING, "not_run": Stage.PASSED}


def open_window(
    changing: Sequence[Host], nodes: Mapping[str, Placement], ramp: list[int], max_failures: int
) -> Window:
    seats = {host.name: _seat(host, nodes.get(host.name)) for host in changing}
    others = [node for name, node in nodes.items() if name not in seats]
    outsiders = {node.name for node in others if _has_place(node)}
    return Window(ramp, max_failures, seats, outsiders, {n.name for n in others if n.is_held})


def fitness(host: Host, node: Placement | None) -> Fitness:
    is_sick = host.state.get(ROLE, {}).get("is_sick", False)
    is_taken = node is not None and node.is_taken_by_others
    if node and (node.is_held or (is_sick and is_taken)):
        return Fitness.HELD
    return Fitness.DOUBTFUL if is_sick or is_taken else Fitness.FIT


def settle(window: Window, host: Host) -> None:
    """The run is through with the host."""
    seat, node = window.seats[host.name], host.node
    if host.outcome not in (*AS_ASKED, *_UNFINISHED):
        if host.outcome == "refused" and not (node and node.has_held):
            seat.fitness = Fitness.HELD  # Nothing was tried, as with a refusal before the roll.
        # Unless the run has taken the node over, it stays as it was found.
        is_left = seat.was_out and not (node and node.has_held)
        window.leave(seat, Stage.FAILED, keeps_place=is_left)
        return
    is_out = node is not None and node.is_out
    seat.is_proof = host.outcome == "changed" and not is_out
    stage = _UNFINISHED.get(host.outcome, Stage.WAITING if is_out else Stage.DONE)
    window.leave(seat, stage, keeps_place=_has_place(node) if node else seat.was_out)


def _seat(host: Host, node: Placement | None) -> Seat:
    if not node:
        return Seat(host.name, needs_place=bool(host.impact), fitness=fitness(host, node))
    is_out_anyway = node.is_held or node.is_taken_by_others
    return Seat(
        host.name,
        node.name,
        needs_place=(course.drains(host, node) or node.is_out) and not is_out_anyway,
        has_place=_has_place(node),
        was_out=_has_place(node),
        fitness=fitness(host, node),
        ends=node.ends,
    )


def _has_place(node: Placement) -> bool:
    return node.is_out and not (node.is_held or node.is_taken_by_others)
