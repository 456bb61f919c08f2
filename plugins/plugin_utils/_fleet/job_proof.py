"""The acceptance test as a step of maintain or repair."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.record import ACCEPTANCE
from .._controller.task import Task
from .._inventory.maintenance import Settings
from .._roll.clearance import Clearance
from .._roll.proof import prove
from .._roll.remote import Remote


def prove_for_job(task: Task, settings: Settings) -> None:
    """It pays the record's debt, or the roll would run the same test once more."""
    remote, gpu = Remote(task, fenced=True), task.vars["__gpu_detection"]["ansible_facts"]["gpu"]
    record = remote.look().record
    if record and record.burn_in:  # Someone may have put the node back in service meanwhile.
        Clearance(task).clear(Impact.GPU, task.vars["__gpu_job"])
    prove(task, settings, gpu, record)
    remote.forget()
    if record and (now := remote.look().record) and now.is_held_by(record.holder.run):
        remote.save(replace(now, owed=tuple(debt for debt in now.owed if debt != ACCEPTANCE)))
