"""What the playbook maintain asks of a host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.plan import Plan
from .._health.kubelet import has_kubelet
from .._patch import steps
from .._patch.planner import Wish, plan_maintenance


def survey_maintain(options: Mapping[str, Any], *, check: bool) -> Plan:
    plan = plan_maintenance(Wish(**options["wish"]), check=check, before=options["before"])
    plan.state["has_kubelet"] = has_kubelet()
    return plan


def take_step(name: str, wish: Mapping[str, Any], **more: Any) -> object:
    step: Any = {"begin": steps.begin, "change": steps.change, "finish": steps.finish}[name]
    return step(Wish(**wish), **more)
