"""Take a Slurm node out of service and give it back. No job is ever signalled."""

from __future__ import annotations

import re
import time

from .._system.slurm import Node, Status, check_name, find_node, short_hostname
from .marks import Kind, Marks, Standing, read_marks
from .power_saving import would_suspend

RETIRED = "ROCm was removed"

_BOOT_TIME_SLACK = 30  # seconds: slurmd works it out from the uptime, at each start
_PATIENCE = 120  # seconds, for a controller that is slow
# From 23.02, an invalid registration puts one of these in place of any reason.
_SLURMS_OWN = re.compile(r"gres/\S+ (count|GRES) |Low (RealMemory|CPUs|TmpDisk|socket)")


def reach(name: str | None) -> tuple[Node, bool]:
    """That node or else this host's, and whether it is this host's."""
    own = find_node()
    node = own or Node(short_hostname())
    node = node._replace(name=name or node.name, patience=_PATIENCE)
    check_name(node.name, "a node's name")
    return node, own is not None and own.name == node.name


def standing(node: Node, status: Status) -> Standing:
    marks = marks_of(status)
    suspends = not marks.roll and would_suspend(node, status)
    return Standing(
        marks,
        is_drained=status.is_drained,
        is_overwritten=bool(_SLURMS_OWN.match(marks.other)),
        has_work=not status.flags.isdisjoint({"ALLOCATED", "MIXED", "COMPLETING"}),
        reason=_reason(status),
        since=status.since,
        obstacle=(
            f"Slurm's power saving would turn {node.name} off once it is drained and idle. Add it "
            "to SuspendExcNodes, or DRAIN to SuspendExcStates."
        )
        * suspends,
        fault=(
            f"slurmctld rejects what {node.name} reports of itself ({status.reason}), so it stays "
            "drained. Compare its line in slurm.conf with gres.conf and `slurmd -C`."
        )
        * ("INVALID_REG" in status.flags),
    )


def marks_of(status: Status) -> Marks:
    """A node that is only silent or rebooting is nobody's, as it returns by itself."""
    reason = _reason(status)
    returns = reason.startswith("Not responding") or "REBOOT_ISSUED" in status.flags
    if returns and not (status.is_drained or status.stays_down):
        return Marks()
    return read_marks(reason or "no reason given" * status.is_drained)


def work_on(node: Node, status: Status) -> list[str]:
    """A reboot that someone has asked of Slurm fires as the node empties, so it counts as work."""
    return [*node.jobs(), *_reboot(status)]


def awaited(status: Status, *, is_local: bool) -> list[str]:
    """RESUME calls off a reboot. Before slurmd has told of one, it leaves the node to go DOWN."""
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    is_behind = is_local and status.boot_time < booted - _BOOT_TIME_SLACK
    is_silent = is_behind or "NOT_RESPONDING" in status.flags
    return _reboot(status) or ["its slurmd to register"] * is_silent


def drain(node: Node, kind: Kind, text: str) -> None:
    """Another's reason is kept, so that their drain stays theirs."""
    status = node.status()
    marks = marks_of(status)
    if not status.is_drained or marks.needs(kind, text):
        node.drain(str(marks.plus(kind, text)))


def give_back(
    node: Node, kind: Kind, *, lost: str | None, retire: bool, keeps_health: bool
) -> None:
    """`lost` is what others had written, if the drain was ours when Slurm overwrote its reason."""
    marks = marks_of(node.status())
    if lost is not None and _SLURMS_OWN.match(marks.other):
        left = read_marks(lost)
    elif getattr(marks, kind):
        left = marks.less(kind)
    else:
        return
    if not keeps_health:
        left = left._replace(health="")
    if retire and not (left.other or left.module):
        left = Marks(other=RETIRED)
    if any(left):
        node.drain(str(left))
    else:
        node.resume()


def drop_health(node: Node) -> None:
    """Only from beside the roll's mark, where the health check leaves the reason alone."""
    marks = marks_of(node.status())
    if marks.roll and marks.health:
        node.drain(str(marks._replace(health="")))


def _reason(status: Status) -> str:
    """From 23.11, a mark can outlast RESUME, and is still there when Slurm sets the node DOWN."""
    if "DRAIN" in status.flags or not status.reason or read_marks(status.reason).other:
        return status.reason
    _mark, *remarks = status.reason.split(" : ")
    return remarks[-1] if remarks else "Node unexpectedly rebooted"


def _reboot(status: Status) -> list[str]:
    is_due = any(flag.startswith("REBOOT") for flag in status.flags)
    return ["the reboot that was asked of Slurm"] * is_due
