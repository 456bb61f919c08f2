"""The steps of the playbook maintain, on either side of the user's tasks and of the reboot."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.record import ACCEPTANCE, MAINTAIN
from .._controller.task import Result, Task
from .._inventory.host import Host, recorded
from .._roll.clearance import Clearance
from .._roll.machine import all_faults
from .._roll.remote import Remote
from .._roll.session import examine
from .job_proof import prove_for_job


def download(task: Task) -> Result:
    Remote(task, fenced=False).do("maintain", name="download")
    return {"changed": True}


def begin(task: Task) -> Result:
    state = _host(task).state[MAINTAIN]
    _take_step(task, "begin")
    return {"changed": True, "tasks": state["path"] if state["wish"]["tasks"] else ""}


def patch(task: Task) -> Result:
    return {"changed": _host(task).downloads, **_take_step(task, "change")}


def finish(task: Task) -> Result:
    """The roll checks the GPUs too, but only once the debt is paid and the kernel is kept."""
    host, remote = _host(task), Remote(task, fenced=False)
    if expected := task.vars["__maintain_patched"]["expected"]:
        remote.do("maintain", name="check_boot", **expected)
    if settings := host.maintenance:
        record = remote.look().record
        found = examine(remote, settings.gate, record)
        if faults := all_faults(record.gpus if record else host.cards, found):
            raise GpuError(" ".join(faults))
        if settings.acceptance or (record and ACCEPTANCE in record.owed):
            prove_for_job(task, settings)
    Clearance(task)  # It tells the host which run this is.
    remote.do("maintain", name="finish", wish=host.state[MAINTAIN]["wish"], plan=host.plan_id)
    return {"changed": True}


def _take_step(task: Task, name: str) -> Any:
    Clearance(task).clear(Impact.REBOOT, MAINTAIN)
    wish = _host(task).state[MAINTAIN]["wish"]
    return Remote(task, fenced=False).do("maintain", name=name, wish=wish)


def _host(task: Task) -> Host:
    if not (host := recorded(task.vars)):
        raise GpuError("The host has no plan. Your tasks must leave the variable __gpu_host alone.")
    return host
