"""Whether Slurm would turn a drained node off in the middle of its change."""

from __future__ import annotations

import re

from .._system.slurm import Node, Status, expand


def would_suspend(node: Node, status: Status) -> bool:
    config = dict(
        re.findall(r"^(Suspend\w+) += (.*)$", node.ask("scontrol", "show", "config"), re.M)
    )

    def listed(key: str) -> list[str]:
        value = config.get(key, "(null)").strip()
        return [] if value == "(null)" else re.findall(r"(?:[^,[]|\[[^]]*\])+", value)

    if not listed("SuspendProgram") or "DRAIN" in map(str.upper, listed("SuspendExcStates")):
        return False
    if not set(status.partitions).isdisjoint(listed("SuspendExcParts")):
        return False
    return _has_time_limit(node, status, config.get("SuspendTime", "")) and not _is_exempt(
        node, listed("SuspendExcNodes")
    )


def _has_time_limit(node: Node, status: Status, for_all: str) -> bool:
    """The longest of its partitions' times holds, or else the cluster's."""
    shown = (node.ask("scontrol", "--all", "show", "partition", p) for p in status.partitions)
    own = re.findall(r"\bSuspendTime=(?!GLOBAL)(\S+)", " ".join(shown))
    return all(time[:1].isdigit() for time in own or [for_all])


def _is_exempt(node: Node, entries: list[str]) -> bool:
    """Of the nodes before a colon, Slurm spares only that many, and not these in particular."""
    last_count = max((n for n, entry in enumerate(entries) if ":" in entry), default=-1)
    return node.name in expand(",".join(entries[last_count + 1 :]))
