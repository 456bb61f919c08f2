"""Plan, refuse, change, verify: the course of a module that carries out its own plan."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .files import read_file


def converge(plan: Plan, apply: Callable[[Plan], Plan], *, check: bool) -> dict[str, Any]:
    """`apply` returns the plan made afterwards, and raises if that leaves anything to do."""
    changes, diff = accepted(plan).changes, _diff(plan)
    if changes and not check:
        if os.geteuid():
            raise GpuError(f"Only root can {changes[0]}. Run the role with become: true.")
        plan = apply(plan)
    return {"changed": bool(changes), "diff": diff, "plan": {**asdict(plan), "steps": {}}}


def accepted(plan: Plan) -> Plan:
    if plan.refusals:
        raise GpuError("\n".join(plan.refusals))
    return plan


def verified(plan: Plan, remedy: str) -> Plan:
    if accepted(plan).changes:
        left = "; ".join(map(str, plan.changes))
        raise GpuError(f"After the change, this is still to do: {left}. {remedy}")
    return plan


def _diff(plan: Plan) -> list[dict[str, str]]:
    """Every change in words, then the text of the files in the step `write`."""
    lines = [*map(str, plan.changes), *plan.steps.get("details", [])]
    return [{"prepared": "\n".join(lines)}] * bool(lines) + [
        {
            "before_header": file["path"],
            "after_header": file["path"],
            "before": _text(file["path"]),
            "after": file["content"],
        }
        for file in plan.steps.get("write", [])
    ]


def _text(path: str) -> str:
    text = read_file(path) or ""
    return "(binary)\n" if "\0" in text else text
