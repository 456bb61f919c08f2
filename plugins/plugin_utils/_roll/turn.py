"""The tasks with which a host enters its run's window, and leaves it."""

from __future__ import annotations

import json

from ...module_utils._base.errors import CalledOffError, GpuError
from .._controller.progress import Wait
from .._controller.task import Result, Task
from .._inventory.host import Host, recorded
from .._inventory.placement import Placement
from . import course
from .place import Place
from .session import Session

STEPS = ("turn", "floor", "leave")

_FIRST_PATIENCE = 10  # seconds. It doubles, as each return takes a task file one level deeper.
_FLOOR_SECONDS = 1800


def take(task: Task) -> Result:
    host, place = recorded(task.vars), Place.of(task)
    if not (host and place):
        return {"skipped": True}
    if task.step == "turn":
        return _await_turn(task, host, place)
    if task.step == "floor":
        place.take_floor(Wait(host.name, _FLOOR_SECONDS))
    else:
        place.leave(host)
    return {}


def _await_turn(task: Task, host: Host, place: Place) -> Result:
    """Its result takes the place of the host's plan."""
    patience = task.vars["__gpu_host"].get("again") or _FIRST_PATIENCE
    looked = task.vars["__gpu_preflight"]["nodes"].get(host.name)
    node, look = looked and Placement.parse(json.loads(looked)), None
    if host.maintenance and node and (course.drains(host, node) or node.is_unfinished):
        look = Session(host, host.maintenance, node, task).outlook
    try:
        again = 0 if place.await_turn(look, patience) else 2 * patience
        return {**host.as_result(), "again": again}
    except CalledOffError as error:
        host.stop("not_run", str(error))
    except GpuError as error:
        host.stop("refused", str(error))
        place.leave(host)
    return {**host.as_result(), "is_passed_over": True}
