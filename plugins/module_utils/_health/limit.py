"""How many of Slurm's nodes inferred faults may take out. One bad switch makes all look sick."""

from __future__ import annotations

from collections.abc import Mapping

from .._maintenance.marks import HEALTH, read_marks
from .._system.slurm import Status
from .verdict import MAY_BE_INFERRED

_ABSENT = {"FUTURE", "POWERED_DOWN"}


def has_room(name: str, cluster: Mapping[str, Status], max_drained: str) -> bool:
    """For a node that is out already, whether it is among the first by name.

    Slurm has no conditional update, so nodes that drain in one instant can be too many. Each then
    comes to the same order, and those past the limit go back.
    """
    out = sorted(each for each, status in cluster.items() if _is_inferred(status))
    return (out.index(name) if name in out else len(out)) < _most(cluster, max_drained)


def _most(cluster: Mapping[str, Status], max_drained: str) -> int:
    if not max_drained.endswith("%"):
        return int(max_drained)
    present = [status for status in cluster.values() if status.flags.isdisjoint(_ABSENT)]
    gpu_nodes = sum("gpu" in status.gres for status in present) or len(present)
    return max(gpu_nodes * int(max_drained[:-1]) // 100, 1)


def _is_inferred(status: Status) -> bool:
    """A reason gives only the kinds. One that may be either counts, which errs towards service."""
    mark = read_marks(status.reason).health.removeprefix(HEALTH) if status.is_drained else ""
    return all(part.strip().startswith(MAY_BE_INFERRED) for part in mark.split(";"))
