"""How a host stands in a roll, by its own record and by Slurm."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any, TypedDict

from .._base.errors import GpuError, OutageError
from .._maintenance import drain, services, store
from .._maintenance.marks import Prospect

Object = dict[str, Any]


class HostView(TypedDict):
    hostname: str
    record: Object | None
    lease_left: int
    is_locked: bool
    paused: list[str]
    running: list[str]


class SlurmView(TypedDict, total=False):
    """Either `error` and `is_outage`, or all the rest."""

    name: str
    is_local: bool
    gres: str
    standing: Object
    work: list[str]
    ends: int  # 0, unless it was asked for
    awaited: list[str]
    error: str
    is_outage: bool


def view() -> HostView:
    record = store.load()
    return {
        "hostname": os.uname().nodename,
        "record": record.as_dict() if record else None,
        "lease_left": store.lease_left(record) if record else 0,
        "is_locked": store.is_locked(),
        "paused": services.paused(),
        "running": services.running(record.services) if record else [],
    }


def slurm_view(name: str | None, *, with_ends: bool = False) -> SlurmView:
    """The state is read before the jobs, so that none can have started in between."""
    try:
        node, is_local = drain.reach(name)
        status = node.status()
        work = drain.work_on(node, status)
        ends = node.ends(f"--nodelist={node.name}") if work and with_ends else {}
        return {
            "name": node.name,
            "is_local": is_local,
            "gres": status.gres,
            "standing": asdict(drain.standing(node, status)),
            "work": work,
            "ends": ends.get(node.name, 0),
            "awaited": drain.awaited(status, is_local=is_local),
        }
    except GpuError as error:
        return {"error": str(error), "is_outage": isinstance(error, OutageError)}


def slurm_outlook(name: str | None) -> dict[str, Prospect]:
    """Of every node in the cluster."""
    node, _is_local = drain.reach(name)
    ends = node.ends()
    return {
        each: Prospect(ends.get(each, 0), drain.marks_of(status).is_in_roll)
        for each, status in node.cluster().items()
    }
