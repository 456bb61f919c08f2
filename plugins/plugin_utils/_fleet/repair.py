"""A repair's steps on an empty node, on either side of its reboot."""

from __future__ import annotations

from dataclasses import asdict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.record import REPAIR
from .._controller.task import Result, Task
from .._inventory.maintenance import may_reboot, read_gate, read_settings
from .._roll.clearance import Clearance
from .._roll.remote import Remote
from .job_proof import prove_for_job

_NO_REBOOT = " Only a reboot resets a GPU and its counters. Allow one with gpu_maintenance_reboot."


def begin(task: Task) -> Result:
    reboots = may_reboot(task.variables)
    Clearance(task).clear(Impact.REBOOT if reboots else Impact.GPU, REPAIR)
    Remote(task, fenced=False).do("begin_repair", **asdict(read_gate(task.variables)))
    return {"changed": True, "reboots": reboots}


def finish(task: Task) -> Result:
    settings, remote = read_settings(task.variables), Remote(task, fenced=False)
    try:
        remote.do("examine_repair", **asdict(settings.gate))
    except GpuError as error:
        raise GpuError(f"{error}{_NO_REBOOT * (not may_reboot(task.variables))}") from error
    prove_for_job(task, settings)
    remote.do("end_repair", **asdict(settings.gate))
    return {"changed": True}
