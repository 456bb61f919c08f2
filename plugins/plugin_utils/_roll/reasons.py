"""Between a record and the scheduler's reason, which is for people to read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._maintenance.marks import OURS, Standing, as_mark
from ...module_utils._maintenance.record import ACCEPTANCE, Phase, Record

_MARK = re.compile(rf"{OURS} (?:changing (?P<roles>.*)|failed: (?P<cause>.*)) \(GPUs: (?P<n>\d+)\)")


def reason_for(record: Record) -> str:
    roles = ", ".join(debt for debt in record.asked if debt != ACCEPTANCE)
    cause, note = as_mark(record.cause.removesuffix("."), 152), as_mark(record.note, 60)
    text = (f"failed: {cause}" if cause else f"changing {roles}") + f", for {note}" * bool(note)
    return f"{text} (GPUs: {max(record.expected_gpus, len(record.gpus))})"


def adopted(
    claim: Record, standing: Standing, *, is_paused: bool, suspects: Sequence[str]
) -> Record | None:
    """The record of a node that a roll left drained or paused without one.

    Only here is a reason read. Where it names no role, the node owes the `suspects`.
    """
    mark = _MARK.match(standing.marks.roll)
    if not (standing.marks.roll or is_paused):
        return None
    named = re.findall(r"\b(rocm|gpu_partition|gpu_access)\b", (mark and mark["roles"]) or "")
    owed = tuple(dict.fromkeys((*(named or suspects), *claim.owed)))
    return replace(
        claim,
        phase=Phase.HELD,
        since=standing.since or 0,
        expected_gpus=claim.expected_gpus or (int(mark["n"]) if mark else 0),
        asked=owed,
        owed=owed,
        others="" if standing.is_overwritten else str(standing.marks.less("roll")),
        cause=(mark and mark["cause"]) or "",
        is_touched=True,
    )
