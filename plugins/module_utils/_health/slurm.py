"""Drain this host's Slurm node while it is sick. Anyone else's reason is left as it is."""

from __future__ import annotations

from .._slurm.control import Node
from .verdict import Verdict

PREFIX = "gpu-health:"


def has_drained(node: Node) -> bool:
    return node.status().reason.startswith(PREFIX)


def follow(node: Node, verdict: Verdict) -> str | None:
    """Returns what was done, if anything."""
    if verdict.healthy is None:
        return None
    status = node.status()
    if status.reason and not status.reason.startswith(PREFIX):
        return None
    if verdict.healthy:
        # Resuming would call off a reboot that someone has asked Slurm for.
        if not status.reason or any(flag.startswith("REBOOT") for flag in status.flags):
            return None
        node.resume()
        return f"Resumed the Slurm node {node.name}."
    reason = f"{PREFIX} {verdict.summary}"
    if status.reason.partition(" : ")[0] == reason and "DRAIN" in status.flags:
        return None  # Slurm appends its own remarks after a colon.
    node.drain(reason)
    return f"Drained the Slurm node {node.name}."
