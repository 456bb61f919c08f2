"""Stand before slurmd's first start after a boot, so that no job reaches a sick GPU."""

from __future__ import annotations

import os
from collections.abc import Callable

from .._base import wait
from .._base.errors import GpuError
from .._system.files import ManagedFile, write_file
from .._system.slurm import find_starting_node
from .slurm import take_out
from .verdict import Verdict

# Later starts pass unchecked: holding slurmd back would then cost the running jobs their node.
PASSED = "/run/gpu-health/slurmd-may-start"

_DRIVER_SECONDS = 30  # With Slurm's calls, that fits in the 90 that systemd gives by default.
_WHILE_IT_LOADS = ("no_driver", "no_compute")


def admit(examine: Callable[[], Verdict]) -> str:
    """Returns a line for the log, or raises if slurmd must not start. Resuming is the timer's."""
    if os.path.exists(PASSED):
        return "The GPUs have been checked since the boot."
    for _attempt in wait.attempts(_DRIVER_SECONDS, pause=1):
        if _lets_jobs_on(verdict := examine()) or not _may_be_loading(verdict):
            break
    line = f"{verdict.word}: {verdict.summary}."
    if not _lets_jobs_on(verdict):
        try:
            _keep_jobs_off(verdict)
        except GpuError as error:
            raise GpuError(f"{line} {error}") from error
        line += " The Slurm node is drained."
    let_pass()
    return line


def let_pass() -> None:
    write_file(ManagedFile(PASSED, ""))


def _lets_jobs_on(verdict: Verdict) -> bool:
    """The timer weighs an inferred fault, once the ports have had time to come up."""
    return bool(verdict.healthy) or verdict.is_free_of_certain_faults


def _may_be_loading(verdict: Verdict) -> bool:
    return all(fault.kind in _WHILE_IT_LOADS or fault.inferred for fault in verdict.findings)


def _keep_jobs_off(verdict: Verdict) -> None:
    if not (node := find_starting_node()):
        raise GpuError("Cannot find Slurm's commands, to drain the node.")
    take_out(node, verdict)
    status = node.status()
    # As slurmd registers, Slurm can lift DOWN, and after a reboot of its own even a drain.
    if not status.is_drained or "REBOOT_ISSUED" in status.flags:
        raise GpuError(f"Slurm could put {node.name} back in service as slurmd registers.")
    if jobs := node.jobs():
        raise GpuError(f"Slurm has already given {node.name} to {', '.join(jobs)}.")
