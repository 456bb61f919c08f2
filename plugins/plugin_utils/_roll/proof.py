"""The acceptance test of a node that a roll, a repair or maintain has emptied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._maintenance.record import REPAIR, Record
from .._burn_in import comparison, request, results
from .._controller.task import Task
from .._controller.terminal import plain, show
from .._inventory.maintenance import Settings
from .place import Place
from .remote import Remote


def prove(
    task: Task, settings: Settings, gpu: Mapping[str, Any] | None, record: Record | None
) -> None:
    """It raises if the node fails. What an earlier run has asked for is in the record."""
    if record:
        gate = replace(settings.gate, expected_gpus=record.expected_gpus)
        settings = replace(
            settings, gate=gate, acceptance_user=record.acceptance_user, burn_in=record.burn_in
        )
    if not settings.burn_in:
        Remote(task, fenced=False).run("_step", "acceptance", request.for_proof(settings, gpu))
        return
    given = request.for_burn_in(settings, gpu)
    if record:
        given["run"] = record.holder.run
    given["is_repair"] = task.vars.get("__gpu_job") == REPAIR
    _burn_in(task, given, settings.results_dir)


def _burn_in(task: Task, given: dict[str, Any], folder: str) -> None:
    """A host that stops answering has failed, and is not waited for as in the other steps."""
    name = task.host_name
    results.require_usable(folder)
    if place := Place.of(task):
        place.leave_fork()
    show([plain(f"{name}: a burn-in of {given['seconds']} s begins")])
    host, again = request.answered(name, task.attempt("_step", "burn_in", given)), None
    comparison.compare([host], results.load(folder))
    if only := comparison.doubted(host):
        again = request.answered(name, task.attempt("_step", "burn_in", {**given, "only": only}))
    comparison.conclude(host, again)
    results.add(folder, [host])
    show(plain(f"{name}: {note}") for note in host.notes)
    if host.causes:
        raise GpuError(f"{' '.join(host.causes)} See {folder}/{results.PAGE}.")
