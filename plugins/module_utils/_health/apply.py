"""Carry out the plan for the health check."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._exporter.health import FILE as VERDICT
from .._system.commands import attempt, run, systemd_runs
from .._system.converge import verified
from .._system.files import ManagedFile, remove_with_folder, write_file
from .._system.program import remove_paths
from .._system.slurm import find_node
from . import boot, settings
from .planner import plan_setup
from .slurm import has_drained
from .units import DROP_IN, JOB, PROGRAM, TIMER


def apply_health(options: Mapping[str, Any], sysroot: str, plan: Plan) -> Plan:
    steps = plan.steps
    # Stopped for any change, so that a run that is cut short shows in the next.
    # Either verb fails for a unit that is not installed.
    for verb in ("stop", "reset-failed"):
        attempt("systemctl", verb, TIMER, JOB)
    if steps.get("resume") and (node := find_node()) and has_drained(node):
        node.resume()
    if DROP_IN in steps.get("remove", ()):
        _remove_drop_in()
    remove_paths(path for path in steps.get("remove", ()) if path != DROP_IN)
    if steps.get("library"):
        PROGRAM.install_library()
    for file in steps.get("write", ()):
        if file["path"] == DROP_IN and systemd_runs():
            boot.let_pass()  # Jobs may be running, and the timer has this boot in hand.
        write_file(ManagedFile(**file))
    if systemd_runs():
        run("systemctl", "daemon-reload")
    if steps.get("start"):
        run("systemctl", "enable", TIMER)
        if systemd_runs():
            _start()
    after = verified(plan_setup(options, sysroot), f"Look for a drop-in that alters {TIMER}.")
    try:
        if steps.get("start") and settings.load().slurm and (node := find_node()):
            node.status()
    except GpuError as error:
        after.notice(
            f"The health check cannot drain this node yet. {error} "
            "Put that right, or set gpu_health_slurm to false."
        )
    return after


def _remove_drop_in() -> None:
    """Before the program goes: without it, the drop-in would keep slurmd from starting."""
    remove_with_folder(DROP_IN)
    if systemd_runs():
        run("systemctl", "daemon-reload")


def _start() -> None:
    """The timer starts only once a run has given a verdict, whichever it is."""
    with suppress(FileNotFoundError):
        os.unlink(VERDICT)
    started = attempt("systemctl", "start", JOB)
    if not os.path.exists(VERDICT):
        attempt("journalctl", "--sync")
        log = attempt("journalctl", "--lines=8", "--output=cat", "--unit", JOB).stdout
        raise GpuError(
            f"{JOB} gives no verdict. Put right what its log names, then run again: "
            f"{log}{started.stderr}"
        )
    run("systemctl", "start", TIMER)
