"""Compare the host with the settings, and list what the role has to do. Changes nothing."""

from __future__ import annotations

import errno
import os
import re
import socket
import time
from collections.abc import Mapping
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_plain_path
from .._system.commands import has, run, systemd_runs
from .._system.files import ManagedFile, has_drifted, read_file
from .._system.platform import supported_platform
from .._system.program import read_interpreter
from . import node_exporter, scrape, units
from .program import EXPORTER
from .settings import Settings, parse_settings

_CLIENT_PACKAGES = {"apt": "python3-prometheus-client", "dnf": "python3-prometheus_client"}
_PUPPET_UNITS = "/lib/systemd/system"
_USUAL_OUTFILES = (
    f"{node_exporter.PUPPET_FOLDER}/rocm.prom",
    f"{node_exporter.DEBIAN_FOLDER}/rocm.prom",
)
_STALE_INTERVALS = 3


def plan_exporter(options: Mapping[str, Any], sysroot: str | None) -> Plan:
    """Only an explicit `enabled: false` means no exporter."""
    plan = Plan(state={"exporter": None, "metrics_age_seconds": None})
    settings = parse_settings(options, sysroot, plan)
    if settings.mode != "off":
        _refuse_host(plan, settings)
    if not plan.refusals:
        with plan.refusing():
            _compare(plan, settings)
    if not plan.changes:
        plan.steps = {}
    return plan


def _refuse_host(plan: Plan, settings: Settings) -> None:
    with plan.refusing():
        supported_platform()
    if not has("systemctl"):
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
    unit_files = _existing(
        [f"{folder}/{name}" for folder in (units.FOLDER, _PUPPET_UNITS) for name in units.NAMES]
    )
    states = _unit_states() if systemd_runs() else {}
    if settings.mode == "http":
        _check_address(settings, serving=states.get(units.SERVER) == "active")
    old_outfiles = [
        outfile
        for path in unit_files
        for outfile in re.findall(r"--outfile[= ](/\S+\.prom)\b", read_file(path) or "")
    ]
    outfile = _choose_outfile(plan, settings, old_outfiles) if settings.mode == "textfile" else None
    wanted = [] if settings.mode == "off" else _plan_files(plan, settings, outfile)

    outfiles = dict.fromkeys(filter(None, (*old_outfiles, settings.outfile, *_USUAL_OUTFILES)))
    # The metrics go first: once the unit is gone, nothing says where they were.
    remove = [path for path in outfiles if _is_leftover(path, outfile)]
    remove += _existing([] if wanted else [EXPORTER.path, EXPORTER.library, units.LOCKS])
    remove += [path for path in unit_files if path not in {file.path for file in wanted}]
    write = [file._asdict() for file in wanted if has_drifted(file)]
    plan.changes += [Change("remove", path) for path in remove]
    plan.changes += [Change("write", file["path"]) for file in write]
    plan.steps |= {
        "remove": remove,
        "write": write,
        "stop": [name for name, state in states.items() if state not in ("inactive", "failed")],
        # A failed unit would stay listed after its removal.
        "reset-failed": [name for name, state in states.items() if state == "failed"],
        "disable": sorted({os.path.basename(path) for path in unit_files if os.path.isfile(path)}),
    }
    if wanted:
        _plan_start(plan, units.TIMER if outfile else units.SERVER, states)
        _judge(plan, settings, outfile, booted=bool(states))


def _plan_files(plan: Plan, settings: Settings, outfile: str | None) -> list[ManagedFile]:
    interpreter = read_interpreter()
    if not interpreter.has_client:
        package = _CLIENT_PACKAGES[supported_platform().manager]
        plan.steps["install"] = [package]
        plan.changes.append(Change("install", package))
    if drifted := EXPORTER.library_drift(interpreter.cache_tag):
        plan.steps["library"] = True
        plan.changes.append(Change("write", EXPORTER.library))
        if os.path.isdir(EXPORTER.library):
            plan.steps["details"] = [f"differs: {EXPORTER.library}/{path}" for path in drifted]
    if not outfile:
        plan.steps["scrape"] = settings.local_address
        return [EXPORTER.launcher(), *units.http_units(settings.listen, settings.sysroot)]
    folder, owner = os.path.dirname(outfile), (0, 0)
    if os.path.isdir(folder):
        owner = (os.stat(folder).st_uid, os.stat(folder).st_gid)
    else:
        plan.steps["folder"] = folder
        plan.changes.append(Change("create", folder))
    job = units.textfile_units(outfile, owner, settings.sysroot, settings.interval)
    return [EXPORTER.launcher(), *job]


def _plan_start(plan: Plan, name: str, states: dict[str, str]) -> None:
    plan.steps["enable"] = name
    target = "timers" if name == units.TIMER else "multi-user"
    if not os.path.exists(f"{units.FOLDER}/{target}.target.wants/{name}"):
        plan.changes.append(Change("enable", name))
    if not states:
        plan.notice("systemd is not running, so the exporter starts at the next boot.")
    elif states[name] != "active":
        plan.changes.append(Change("start", name))


def _judge(plan: Plan, settings: Settings, outfile: str | None, *, booted: bool) -> None:
    """A young file alone proves nothing: another exporter may have written it."""
    if booted and not (outfile or plan.changes or scrape.answers(settings.local_address)):
        plan.changes.append(Change("restart", f"{units.SERVER}, which answers no scrape"))
    working = "fresh" if outfile else "serving"
    plan.state["exporter"] = working if booted and not plan.changes else "drifted"
    if outfile:
        age = int(time.time() - os.path.getmtime(outfile)) if os.path.exists(outfile) else None
        plan.state["metrics_age_seconds"] = age
        if age is None or age > _STALE_INTERVALS * settings.interval:
            plan.state["exporter"] = "stale"
            if booted:
                plan.changes.append(Change("refresh", outfile))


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


def _check_address(settings: Settings, *, serving: bool) -> None:
    """Refuse an address that the exporter could not bind."""
    unit = read_file(f"{units.FOLDER}/{units.SERVER}") or ""
    holds_port = serving and re.search(rf":{settings.port}\s", unit)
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


def _unit_states() -> dict[str, str]:
    output = run("systemctl", "show", "--property=ActiveState", "--value", *units.NAMES)
    return dict(zip(units.NAMES, output.split()))


def _is_leftover(path: str, outfile: str | None) -> bool:
    """A file of GPU metrics that nothing will refresh. Any other file is someone else's."""
    if outfile and os.path.realpath(path) == os.path.realpath(outfile):
        return False
    return "# TYPE amd_rocm_" in (read_file(path) or "")


def _existing(paths: list[str]) -> list[str]:
    return [path for path in paths if os.path.lexists(path)]
