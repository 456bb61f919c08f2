"""What the playbook maintain asks of a host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._base.plan import Plan
from .._health.kubelet import has_kubelet
from .._patch import steps
from .._patch.planner import Wish, plan_maintenance

_STEPS: dict[str, Callable[..., object]] = {
    "download": steps.download,
    "begin": steps.begin,
    "change": steps.change,
    "clear_kernel": steps.clear_kernel,
    "check_boot": steps.check_boot,
    "finish": steps.finish,
}


def survey_maintain(options: Mapping[str, Any], *, check: bool) -> Plan:
    plan = plan_maintenance(Wish(**options["wish"]), check=check, before=options["before"])
    plan.state["has_kubelet"] = has_kubelet()
    return plan


def take_step(name: str, **given: Any) -> object:
    if "wish" in given:
        given["wish"] = Wish(**given["wish"])
    return _STEPS[name](**given)
