"""Drain this host's Slurm node while it is sick. Anyone else's reason is left as it is."""

from __future__ import annotations

from .._maintenance.marks import HEALTH
from .._system.slurm import Node, Status
from .limit import has_room
from .verdict import Verdict

# A resume would call off a reboot that someone has asked Slurm for. And a node that is resumed
# before slurmd has told of a reboot is then set DOWN for it.
_TOO_EARLY = ("REBOOT", "NOT_RESPONDING")


def has_drained(node: Node) -> bool:
    return _is_ours(node.status())


def follow(node: Node, verdict: Verdict, max_drained: str) -> str | None:
    """Returns what was done, if anything."""
    if verdict.is_inferred:
        return _take_out_within(node, verdict, max_drained)
    return take_out(node, verdict) if verdict.healthy is False else _give_back(node, verdict)


def _take_out_within(node: Node, verdict: Verdict, max_drained: str) -> str | None:
    if has_room(node.name, node.cluster(), max_drained):
        done = take_out(node, verdict)
        if not done or has_room(node.name, node.cluster(), max_drained):
            return done
    _give_back(node, verdict)
    return f"gpu_health_max_drained is reached, so {node.name} is not kept out for this."


def _give_back(node: Node, verdict: Verdict) -> str | None:
    if not verdict.is_free_of_certain_faults:
        return None
    status = node.status()
    is_early = any(flag.startswith(_TOO_EARLY) for flag in status.flags)
    if is_early or not _is_ours(status):
        return None
    node.resume()
    return f"Resumed the Slurm node {node.name}."


def take_out(node: Node, verdict: Verdict) -> str | None:
    status, reason = node.status(), f"{HEALTH} {verdict.summary}"
    if (present := _reason(status)) and not present.startswith(HEALTH):
        return None
    if present.partition(" : ")[0] == reason and "DRAIN" in status.flags:
        return None  # Slurm appends its own remarks after a colon.
    node.drain(reason)
    return f"Drained the Slurm node {node.name}."


def _is_ours(status: Status) -> bool:
    """A reason that has outlasted its resume is still there when a crash sets the node DOWN."""
    return "DRAIN" in status.flags and status.reason.startswith(HEALTH)


def _reason(status: Status) -> str:
    """Why someone keeps the node out. A resume can leave a reason behind, which keeps nothing."""
    out = status.flags & {"DRAIN", "DOWN", "FAIL"}
    ends_by_itself = out == {"DOWN"} and status.reason == "Not responding"
    return status.reason if out and not ends_by_itself else ""
