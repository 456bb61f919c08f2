"""Slurm's ResumeProgram and SuspendProgram. A timer runs the second without nodes, to clean up."""

from __future__ import annotations

import json
import sys
import syslog
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ..._base.errors import GpuError
from ..._system.slurm import Node
from ..pools import RESUME_PROGRAM
from .machines import SETUP, Machine, recorded

SETTINGS = f"{SETUP}/nodes.json"
LOG_TAG = "gpufleet-slurm-cloud"

_AT_ONCE = 16
_OFF = {"POWERED_DOWN", "POWERING_DOWN"}
_SOLD_OUT = "gpufleet: no capacity"
# Before 23.02, Slurm puts its own reason in the place of ours.
_OURS = (_SOLD_OUT, "ResumeTimeout reached")


def main() -> int:
    syslog.openlog(LOG_TAG)
    try:
        settings = json.loads(Path(SETTINGS).read_bytes())
        names = _hostnames(sys.argv[1]) if sys.argv[1:] else []
    except (GpuError, OSError) as error:
        syslog.syslog(syslog.LOG_ERR, str(error))
        return 1
    # Slurm also asks for a host of the inventory, if an administrator powers it up or down.
    ours = [name for name in names if name in settings["nodes"]]
    if sys.argv[0] == RESUME_PROGRAM:
        return _each(partial(resume, settings), ours)
    for name in ours:
        Machine(name).mark_unwanted()
    known = sorted({*recorded(), *recorded(kind="sold-out")})
    return _each(partial(tidy, settings), ours if names else known)


def resume(settings: Mapping[str, Any], machine: Machine) -> None:
    name = machine.name
    environment = {**settings["nodes"][name], "GPUFLEET_CLUSTER": settings["cluster"]}
    try:
        machine.start(environment, f"{settings['boot_script']} {name}\n")
    except GpuError as error:
        _log(name, f"did not start: {error}", syslog.LOG_ERR)
        machine.mark_unwanted()
        # Down at once, so that its job is requeued without waiting for ResumeTimeout.
        cause = "".join(filter(str.isprintable, str(error).splitlines()[-1])).replace('"', "'")
        what = _SOLD_OUT if machine.is_sold_out else "gpufleet: did not start"
        reason = f"Reason={what}: {cause[:200]}"
        Node(name).ask("scontrol", "update", f"NodeName={name}", "State=DOWN", reason)
        machine.stop()
    else:
        _log(name, "started")


def tidy(settings: Mapping[str, Any], machine: Machine) -> None:
    stop_if_unwanted(settings, machine)
    if machine.name not in settings["nodes"]:
        machine.forget_sold_out()
    elif machine.is_sold_out:
        _give_back(machine)


def _give_back(machine: Machine) -> None:
    """Only once ResumeTimeout has passed: Slurm then sets the node down, even after a resume."""
    node = Node(machine.name)
    status = node.status()
    if "POWERED_DOWN" not in status.flags:
        return
    if "DOWN" in status.flags and not status.is_drained and status.reason.startswith(_OURS):
        node.resume()
        _log(machine.name, "may be tried again")
    machine.forget_sold_out()


def stop_if_unwanted(settings: Mapping[str, Any], machine: Machine) -> None:
    """While slurmctld does not answer, a machine may have a job, and stays."""
    name = machine.name
    if machine.is_recorded and (
        machine.is_unwanted or name not in settings["nodes"] or Node(name).status().flags & _OFF
    ):
        machine.stop()
        _log(name, "stopped")


def _hostnames(listed: str) -> list[str]:
    return Node("").ask("scontrol", "show", "hostnames", listed).split()


def _each(act: Callable[[Machine], None], names: Sequence[str]) -> int:
    def fails(machine: Machine) -> bool:
        try:
            with machine.locked():
                act(machine)
        except (GpuError, OSError) as error:
            _log(machine.name, f"may still be running: {error}", syslog.LOG_ERR)
            return True
        return False

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return int(any(list(pool.map(fails, map(Machine, names)))))


def _log(name: str, text: str, priority: int = syslog.LOG_INFO) -> None:
    syslog.syslog(priority, f"{name} {text}")
