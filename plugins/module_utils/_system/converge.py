"""Plan, refuse, change, verify: how every plan but ROCm's is carried out."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypedDict

from .._base.errors import GpuError
from .._base.plan import Impact, Plan, Shown
from .files import read_file


class Converged(TypedDict):
    changed: bool
    diff: list[dict[str, str]]
    plan: Shown  # as the host is left


def converge(
    make_plan: Callable[[], Plan], *, check: bool, guard: Callable[[Impact], None] | None = None
) -> Converged:
    """`guard` raises if the changes would disturb someone."""
    plan = make_plan().accepted()
    if plan.fetch and not check:
        plan.fetch()
        plan = make_plan().accepted()
    changes, diff = plan.changes, _diff(plan)
    if changes and not check:
        if os.geteuid():
            raise GpuError(f"Only root can {changes[0]}. Run the role with become: true.")
        if guard:
            guard(plan.impact)
        plan.apply()
        parting, plan = plan.parting, make_plan().accepted()
        if left := "; ".join(map(str, plan.changes)):
            raise GpuError(f"After the change, this is still to do: {left}. {plan.remedy}")
        for message in parting:
            plan.notice(message)
    return Converged(changed=bool(changes), diff=diff, plan=plan.as_dict())


def _diff(plan: Plan) -> list[dict[str, str]]:
    """Every change in words, then the text of each file."""
    details = (line for change in plan.changes for line in change.details)
    lines = [*map(str, plan.changes), *details]
    return [{"prepared": "\n".join([*lines, ""])}] * bool(lines) + [
        {
            "before_header": change.subject,
            "after_header": change.subject,
            "before": _text(change.subject),
            "after": change.content,
        }
        for change in plan.changes
        if change.content is not None
    ]


def _text(path: str) -> str:
    text = read_file(path) or ""
    return "(binary)\n" if "\0" in text else text
