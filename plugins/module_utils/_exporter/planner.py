"""Compare the host with the settings, and list what the role has to do. Changes nothing."""

from __future__ import annotations

import errno
import os
import re
import socket
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from .._base import wait
from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_plain_path, is_unset
from .._system import installer, systemd
from .._system.deployment import Deployment
from .._system.files import ManagedFile, make_folder, read_file
from .._system.platform import supported_platform
from .._system.program import read_interpreter
from . import node_exporter, scrape, units
from .settings import Settings, parse_settings
from .units import EXPORTER

_CLIENT_PACKAGES = {"apt": "python3-prometheus-client", "dnf": "python3-prometheus_client"}
_PUPPET_UNITS = "/lib/systemd/system"
_USUAL_OUTFILES = (
    f"{node_exporter.PUPPET_FOLDER}/rocm.prom",
    f"{node_exporter.DEBIAN_FOLDER}/rocm.prom",
)
_STALE_INTERVALS = 3
_SCRAPE_SECONDS = 15


def plan_exporter(options: Mapping[str, Any], sysroot: str | None) -> Plan:
    """Only an explicit `enabled: false` means no exporter."""
    plan = Plan(state={"exporter": None, "metrics_age_seconds": None})
    plan.remedy = "Check whether Puppet or a drop-in still manages the exporter."
    settings = parse_settings(_with_what_is_there(options), sysroot, plan)
    if settings.mode != "off":
        _refuse_host(plan, settings)
    if not plan.refusals:
        with plan.refusing():
            _compare(plan, settings)
    return plan


def _with_what_is_there(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """A run that lacks the variables must not take the server from Prometheus."""
    served = re.search(r"--listen (\S+)", read_file(f"{systemd.UNITS}/{units.SERVER}") or "")
    given = {name: value for name, value in options.items() if not is_unset(value)}
    return {"mode": "http", "listen": served[1], **given} if served else options


def _refuse_host(plan: Plan, settings: Settings) -> None:
    with plan.refusing():
        supported_platform()
    if not systemd.is_installed():
        plan.refuse(
            "The exporter is run by systemd, which this host lacks. "
            "Install it, or set rocm_exporter_enabled to false."
        )
    if not os.path.isdir(settings.sysroot):
        plan.refuse(
            f"gpu_sysroot is {settings.sysroot}, which is not a folder on this host. "
            "Name the folder that holds sys/, or leave it unset."
        )


def _compare(plan: Plan, settings: Settings) -> None:
    folders = (systemd.UNITS, _PUPPET_UNITS)
    unit_files = [f"{folder}/{name}" for folder in folders for name in units.NAMES]
    if settings.mode == "http":
        _check_address(settings)
    old_outfiles = [
        outfile
        for path in unit_files
        for outfile in re.findall(r"--outfile[= ](/\S+\.prom)\b", read_file(path) or "")
    ]
    outfile = _choose_outfile(plan, settings, old_outfiles) if settings.mode == "textfile" else None
    outfiles = dict.fromkeys(filter(None, (*old_outfiles, settings.outfile, *_USUAL_OUTFILES)))
    # The metrics go first: once the unit is gone, nothing says where they were.
    metrics = [path for path in outfiles if _is_leftover(path, outfile)]
    if settings.mode == "off":
        ours = [*metrics, EXPORTER.path, EXPORTER.library, units.LOCKS, *unit_files]
        plan.changes += Deployment(obsolete=ours, units=units.NAMES).changes()
        return

    _plan_client(plan)
    files = _plan_units(plan, settings, outfile)
    unit = units.TIMER if outfile else units.SERVER
    deployment = Deployment(
        programs=[EXPORTER],
        files=files,
        obsolete=[*metrics, *(p for p in unit_files if p not in {file.path for file in files})],
        units=units.NAMES,
        enabled=unit,
        keeps_running=True,
        after=partial(_prove, None if outfile else settings.local_address),
    )
    plan.changes += deployment.changes()
    _judge(plan, settings, outfile, deployment)


def _plan_client(plan: Plan) -> None:
    if not read_interpreter().has_client:
        package = _CLIENT_PACKAGES[supported_platform().manager]
        hint = (
            f"The exporter needs {package}, which is in Debian's main, Ubuntu's universe and "
            "EPEL. Enable that repository, or set rocm_exporter_enabled to false."
        )
        install = partial(installer.install, [package], hint)
        plan.changes.append(Change("install", package, do=install))


def _plan_units(plan: Plan, settings: Settings, outfile: str | None) -> list[ManagedFile]:
    if not outfile:
        return units.http_units(settings.listen, settings.sysroot)
    folder, owner = os.path.dirname(outfile), (0, 0)
    if os.path.isdir(folder):
        owner = (os.stat(folder).st_uid, os.stat(folder).st_gid)
    else:
        plan.changes.append(Change("create", folder, do=partial(make_folder, folder)))
    return units.textfile_units(outfile, owner, settings.sysroot, settings.interval)


def _prove(address: str | None) -> None:
    service = units.SERVER if address else units.JOB
    if not systemd.runs():
        return
    started = systemd.try_to("restart", service)
    if started.rc or (
        address and not wait.until(partial(scrape.answers, address), _SCRAPE_SECONDS)
    ):
        raise GpuError(
            f"{service} gives no metrics. Put right what its log names, then run again: "
            f"{systemd.log(service)}{started.stderr}"
        )


def _judge(plan: Plan, settings: Settings, outfile: str | None, deployment: Deployment) -> None:
    """A young file alone proves nothing: another exporter may have written it."""
    if not (booted := systemd.runs()):
        plan.notice("systemd is not running, so the exporter starts at the next boot.")
    elif not (outfile or plan.changes or scrape.answers(settings.local_address)):
        plan.changes.append(
            deployment.change("restart", f"{units.SERVER}, which answers no scrape")
        )
    working = "fresh" if outfile else "serving"
    plan.state["exporter"] = working if booted and not plan.changes else "drifted"
    if outfile:
        age = int(time.time() - os.path.getmtime(outfile)) if os.path.exists(outfile) else None
        plan.state["metrics_age_seconds"] = age
        if age is None or age > _STALE_INTERVALS * settings.interval:
            plan.state["exporter"] = "stale"
            if booted:
                plan.changes.append(deployment.change("refresh", outfile))


def _choose_outfile(plan: Plan, settings: Settings, old_outfiles: list[str]) -> str:
    reader = node_exporter.find()
    read = filter(is_plain_path, reader.folders)
    # With no reader in sight the file stays where it is: node_exporter may only be restarting.
    candidates = [
        *filter(is_plain_path, old_outfiles),
        *(f"{folder}/rocm.prom" for folder in read),
        *(file for file in _USUAL_OUTFILES if os.path.isdir(os.path.dirname(file))),
        _USUAL_OUTFILES[-1],
    ]
    outfile = settings.outfile or next(filter(reader.reads, candidates), candidates[0])
    if notice := reader.notice(outfile):
        plan.notice(notice)
    folder = os.path.dirname(outfile)
    if os.path.isdir(outfile) or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise GpuError(
            f"The metrics cannot go to {outfile}: it must be a file in a folder. "
            "Move what is in the way, or set rocm_exporter_outfile."
        )
    return outfile


def _check_address(settings: Settings) -> None:
    """Refuse an address that the exporter could not bind."""
    unit = read_file(f"{systemd.UNITS}/{units.SERVER}") or ""
    holds_port = re.search(rf":{settings.port}\s", unit) and systemd.is_active(units.SERVER)
    try:
        with socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((settings.host, settings.port))
    except OSError as error:
        if not (holds_port and error.errno == errno.EADDRINUSE):
            raise GpuError(
                f"The exporter cannot listen on {settings.listen}: {error.strerror}. "
                "Set rocm_exporter_listen to a free port on one of this host's addresses."
            ) from error


def _is_leftover(path: str, outfile: str | None) -> bool:
    """A file of GPU metrics that nothing will refresh. Any other file is someone else's."""
    if outfile and os.path.realpath(path) == os.path.realpath(outfile):
        return False
    return "# TYPE amd_rocm_" in (read_file(path) or "")
