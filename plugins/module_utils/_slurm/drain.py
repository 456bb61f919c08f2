"""Take a Slurm node out of service and give it back. No job is ever signalled."""

from __future__ import annotations

import re
import time

from .._core.errors import GpuError
from .._health.slurm import PREFIX as HEALTH
from . import syntax
from .control import Node, Status, find_node
from .node import short_hostname

MARK = "gpufleet:"

_OUT_OF_SERVICE = {"DRAIN", "DOWN", "FAIL"}
_BOOT_TIME_SLACK = 30  # seconds: slurmd works it out from the uptime, at each start
_PATIENCE = 120  # seconds, to outlast a restart of slurmctld
_POLL_SECONDS = 2


def reach(name: str | None) -> tuple[Node, bool]:
    """That node or else this host's, and whether it is this host's."""
    own = find_node()
    node = own or Node(short_hostname())
    node = node._replace(name=name or node.name, patience=_PATIENCE)
    syntax.check_name(node.name, "a node's name")
    return node, own is not None and own.name == node.name


def holder(status: Status) -> str | None:
    """Who has taken the node out of service: `us`, `health` or `other`."""
    if status.flags.isdisjoint(_OUT_OF_SERVICE):
        return None
    if status.reason.startswith(HEALTH):
        return "health"
    return "us" if status.reason.startswith(MARK) else "other"


def others_reason(status: Status) -> str | None:
    """That of gpu-health's drain is kept behind ours, to hand the drain back."""
    if holder(status) != "us":
        return holder(status) and status.reason
    found = re.search(f"; ({HEALTH}.*)", status.reason)
    return found[1] if found else None


def drain(node: Node, status: Status, reason: str, *, check: bool) -> bool:
    """Whether that changes anything. Another's reason is kept, so that their drain stays theirs."""
    # gpu-health would lift its drain as soon as the change made the GPUs look well.
    marked = "; ".join(filter(None, (f"{MARK} {_one_line(reason)}", others_reason(status))))
    if holder(status) == "other" or ("DRAIN" in status.flags and status.reason.startswith(marked)):
        return False
    if not check:
        node.drain(marked)
    return True


def wait_until_empty(node: Node, timeout: float) -> list[str]:
    """The jobs that are left."""
    deadline = time.monotonic() + timeout
    while (jobs := node.jobs()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return jobs


def resume(node: Node, timeout: float, *, is_local: bool) -> str | None:
    """What our drain still waits for, if it could not be lifted in time."""
    deadline = time.monotonic() + timeout
    while holder(status := node.status()) == "us":
        if "INVALID_REG" in status.flags:
            raise GpuError(
                f"slurmctld rejects what {node.name} reports of itself, so it stays drained. "
                "Compare its line in slurm.conf with gres.conf and `slurmd -C`."
            )
        if _has_registered(status, is_local=is_local):
            if sickness := others_reason(status):
                node.drain(sickness)
            else:
                node.resume()
            break
        if time.monotonic() >= deadline:
            return "its slurmd to register"
        time.sleep(_POLL_SECONDS)
    return None


def _has_registered(status: Status, *, is_local: bool) -> bool:
    """Resumed before slurmd has told of a reboot, the node would then be set DOWN for it."""
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    is_behind = is_local and status.boot_time < booted - _BOOT_TIME_SLACK
    return not is_behind and "NOT_RESPONDING" not in status.flags


def _one_line(reason: str) -> str:
    """scontrol drops quotes at either end, and sinfo's readers expect one short line."""
    printable = "".join(char if char.isprintable() else " " for char in reason.replace('"', "'"))
    return " ".join(printable.split())[:200].strip()
