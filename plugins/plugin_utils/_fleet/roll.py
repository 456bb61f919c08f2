"""One host's way through a roll: whether it is drained, and which step comes next."""

from __future__ import annotations

import re
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

from ...module_utils._core.plan import Change
from .._kubernetes.pods import Rules
from .host import Host

ROLE = "gpu_maintenance"

_COUNT = re.compile(r"\(GPUs: ([0-9]+)\)")


def disturbing_roles(host: Host) -> list[str]:
    return [role for role, changes in host.changes.items() if any(c.disruptive for c in changes)]


def needs_drain(host: Host) -> bool:
    return bool(host.maintenance.get("drain") and host.pending and disturbing_roles(host))


def eviction_rules(host: Host) -> Rules:
    settings = host.maintenance
    evict = "all" if settings["may_reboot"] else "gpu"
    return Rules(evict, settings["force"], settings["delete_emptydir_data"], f"{ROLE}_")


def begin(host: Host, looked: Mapping[str, Any], *, check: bool) -> None:
    """`looked` is what the preflight found out about the host's node."""
    if not host.maintenance or host.problems:
        return
    drains = needs_drain(host)
    # A GPU that the change loses is missed even where no count is set, by later runs too.
    earlier = _COUNT.search(looked.get("reason", "")) if looked.get("unfinished") else None
    gpus = host.maintenance["expected_gpus"] or max(host.gpus, int(earlier[1]) if earlier else 0)
    host.roll = {
        "node": looked.get("node"),
        "drains": drains,
        "returns": drains or looked.get("unfinished", False),
        "evict": eviction_rules(host).evict,
        "reason": _reason(f"changing {', '.join(disturbing_roles(host))}", gpus),
        "expected_gpus": gpus,
    }
    if drains and not check:
        host.next_step = "drain"
    elif host.roll["returns"] and not (host.pending or check):
        host.next_step = "return"


def go_on(
    before: Host, after: Host, *, was_drained: bool, repartitioned: bool, check: bool
) -> None:
    """After the change was verified, or has failed."""
    roll = after.roll = before.roll
    if check or not roll:
        return
    after.maintenance = before.maintenance
    if not after.problems:
        follows = roll["returns"] or (repartitioned and disturbing_roles(before))
        after.next_step = "return" if follows else ""
    elif was_drained or (roll["returns"] and not roll["drains"]):
        after.next_step = "hold"
        cause = f"failed: {after.problems[0].splitlines()[0]}"
        after.roll = {**roll, "reason": _reason(cause, roll["expected_gpus"])}
        after.notice("It stays drained. Once that is put right, run again to give it back.")


def record(host: Host, looked: Mapping[str, Any], *, check: bool) -> None:
    """For the table, of a host that is as asked, or would be."""
    if not host.roll.get("returns"):
        return
    node = host.roll["node"]
    removal = "wait for" if host.maintenance["drain"] == "slurm" else "evict"
    steps = [Change("drain", node), *(Change(removal, each) for each in looked["running"])]
    given_back = [] if looked.get("holder") == "other" else [Change("give back", node)]
    host.changes[ROLE] = [*(steps if host.roll["drains"] else ()), *given_back]
    host.outcome = "would_change" if check else "changed"


def _reason(text: str, gpus: int) -> str:
    return f"{shorten(text, 160, placeholder=' ...')} (GPUs: {gpus})"
