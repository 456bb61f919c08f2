"""Carry out the plan for the exporter."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._system import installer
from .._system.commands import attempt, run, systemd_runs
from .._system.converge import verified
from .._system.files import ManagedFile, make_folder, write_file
from .._system.program import remove_paths
from . import scrape, units
from .planner import plan_exporter
from .program import EXPORTER

_SCRAPE_SECONDS = 15


def apply_exporter(options: Mapping[str, Any], sysroot: str, plan: Plan) -> Plan:
    steps = plan.steps
    if "install" in steps:
        _install_client(steps["install"])
    # Everything is stopped for any change, so that a run that is cut short shows in the next.
    for verb in ("stop", "reset-failed", "disable"):
        if steps[verb]:
            run("systemctl", verb, *steps[verb])
    remove_paths(steps["remove"])
    make_folder(steps.get("folder", ""))
    if steps.get("library"):
        EXPORTER.install_library()
    for file in steps["write"]:
        write_file(ManagedFile(**file))
    if "enable" in steps:
        run("systemctl", "enable", "--no-reload", steps["enable"])
    if systemd_runs():
        run("systemctl", "daemon-reload")
        if "enable" in steps:
            _start(steps["enable"], steps.get("scrape"))
    return verified(
        plan_exporter(options, sysroot),
        "Check whether Puppet or a drop-in still manages the exporter.",
    )


def _install_client(packages: Sequence[str]) -> None:
    installer.refresh_index()
    try:
        installer.install(packages)
    except GpuError as error:
        raise GpuError(
            f"The exporter needs {', '.join(packages)}, which is in Debian's main, Ubuntu's "
            "universe and EPEL. Enable that repository, or set rocm_exporter_enabled to false. "
            f"{error}"
        ) from None


def _start(unit: str, address: str | None) -> None:
    service = units.SERVER if address else units.JOB
    started = attempt("systemctl", "restart", *dict.fromkeys((unit, service)))
    if started.rc or (address and not _serves(address)):
        attempt("journalctl", "--sync")
        log = attempt("journalctl", "--lines=8", "--output=cat", "--unit", service).stdout
        raise GpuError(
            f"{service} gives no metrics. Put right what its log names, then run again: "
            f"{log}{started.stderr}"
        )


def _serves(address: str) -> bool:
    deadline = time.monotonic() + _SCRAPE_SECONDS
    while time.monotonic() < deadline:
        if scrape.answers(address):
            return True
        time.sleep(0.2)
    return False
