"""What one host does for the shares. The role does each part on all hosts before the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._base.plan import Plan
from .._base.values import is_unset
from . import exports, mounts, server
from .shares import Share, read_networks, read_shares


def plan_storage(options: Mapping[str, Any]) -> Plan:
    """Without a `part`, all of them as one plan."""
    exported, mounted, unmounted = _parts(options)
    clients = exports.Clients(
        options.get("addresses") or {},
        None if options.get("is_limited") else options.get("members"),
        None if is_unset(options.get("networks")) else read_networks(options["networks"]),
    )
    planners: dict[str, Callable[[], Plan]] = {
        "unmount": lambda: mounts.plan_unmounts(unmounted),
        "export": lambda: exports.plan_exports(exported, clients),
        "mount": lambda: mounts.plan_mounts(mounted),
    }
    if options.get("part"):
        return replace(
            planners[options["part"]](), remedy="Read `journalctl --boot` for the cause."
        )
    whole = Plan({"unmounts": bool(unmounted), "exports": bool(exported)})
    for part in (planner() for planner in planners.values()):
        whole.state.update(part.state)
        whole.changes += part.changes
        whole.findings += [each for each in part.findings if each.level == "refusal"]
    return whole


def check_served(options: Mapping[str, Any]) -> None:
    for share in _parts(options)[1]:
        server.check_serves(share)


def _parts(options: Mapping[str, Any]) -> tuple[list[Share], list[Share], list[Share]]:
    """What the host exports or stops exporting, what it mounts, and what it unmounts."""
    shares, name = read_shares(options["shares"]), options["name"]
    return (
        [share for share in shares if share.exported_by == name or not share.is_wanted],
        [share for share in shares if share.exported_by != name and share.is_wanted],
        [share for share in shares if not share.is_wanted],
    )
