"""Compare the host with the settings, and list what the role has to do. Changes nothing."""

from __future__ import annotations

import errno
import os
import re
import socket
import time
from dataclasses import dataclass, field

from .._commands import has, run
from .._errors import GpuError
from .._files import ManagedFile, has_drifted, read_file
from .._platform import supported_platform
from . import node_exporter, program, units
from .settings import Settings, is_plain_path

_CLIENT_PACKAGES = {"apt": "python3-prometheus-client", "dnf": "python3-prometheus_client"}
_PUPPET_UNITS = "/lib/systemd/system"
_USUAL_OUTFILES = (
    f"{node_exporter.PUPPET_FOLDER}/rocm.prom",
    f"{node_exporter.DEBIAN_FOLDER}/rocm.prom",
)
_STALE_SECONDS = 180


@dataclass
class Plan:
    """`reasons` says why there is work. With none, the rest is not to be acted on."""

    reasons: list[str] = field(default_factory=list)
    package_manager: str | None = None
    packages: list[str] = field(default_factory=list)
    stop: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    library: bool = False
    files: list[dict[str, str]] = field(default_factory=list)
    enable: list[str] = field(default_factory=list)
    booted: bool = False
    service: str | None = None
    outfile: str | None = None
    url: str | None = None
    attention: list[str] = field(default_factory=list)


def make_plan(settings: Settings) -> Plan:
    plan = Plan(booted=os.path.isdir("/run/systemd/system"))
    unit_files = _existing(
        [f"{folder}/{name}" for folder in (units.FOLDER, _PUPPET_UNITS) for name in units.NAMES]
    )
    states = _unit_states() if plan.booted else {}
    old_outfiles = [
        outfile
        for path in unit_files
        for outfile in re.findall(r"--outfile[= ](/\S+\.prom)\b", read_file(path) or "")
    ]
    if settings.mode == "off":
        wanted = []
        plan.remove = _existing([program.PATH, program.LIBRARY, units.LOCKS])
    else:
        wanted = _plan_deployment(plan, settings, old_outfiles, states)

    outfiles = dict.fromkeys(filter(None, (*old_outfiles, settings.outfile, *_USUAL_OUTFILES)))
    # The metrics go first: once the unit is gone, nothing says where they were.
    plan.remove[:0] = [path for path in outfiles if _is_leftover(path, plan.outfile)]
    plan.remove += [path for path in unit_files if path not in {file.path for file in wanted}]
    plan.files = [file._asdict() for file in wanted if has_drifted(file)]
    # Everything is stopped for any change, so that a run that is cut short shows in the next.
    plan.stop = [name for name in units.NAMES if name in map(os.path.basename, unit_files)]
    plan.failed = [name for name, state in states.items() if state == "failed"]
    plan.reasons += [
        *(f"{name} is not installed" for name in plan.packages),
        *(f"{path} is missing" for path in plan.folders),
        *(f"{path} is left over" for path in plan.remove),
        *(f"{file['path']} differs" for file in plan.files),
    ]
    return plan


def _plan_deployment(
    plan: Plan, settings: Settings, old_outfiles: list[str], states: dict[str, str]
) -> list[ManagedFile]:
    plan.package_manager = supported_platform().manager
    if not has("systemctl"):
        raise GpuError(
            "The exporter is run by systemd, which this host lacks. "
            "Install it, or set rocm_exporter_enabled to false."
        )
    if not os.path.isdir(settings.sysroot):
        raise GpuError(
            f"gpu_sysroot is {settings.sysroot}, which is not a folder on this host. "
            "Name the folder that holds sys/, or leave it unset."
        )
    interpreter = program.read_interpreter()
    if not interpreter.has_client:
        plan.packages = [_CLIENT_PACKAGES[plan.package_manager]]
    if program.library_drift(interpreter.cache_tag):
        plan.library = True
        plan.reasons.append(f"{program.LIBRARY} differs")

    if settings.mode == "http":
        plan.enable, plan.service, plan.url = [units.SERVER], units.SERVER, settings.url
        _check_address(settings, serving=states.get(units.SERVER) == "active")
        wanted = units.http_units(settings.listen, settings.sysroot)
    else:
        plan.enable, plan.service = [units.TIMER], units.JOB
        wanted = _plan_textfile(plan, settings, old_outfiles)

    plan.reasons += _unit_faults(plan.enable[0], states)
    if not plan.booted:
        plan.attention.append("systemd is not running, so the exporter starts at the next boot.")
    return [program.launcher(), *wanted]


def _plan_textfile(plan: Plan, settings: Settings, old_outfiles: list[str]) -> list[ManagedFile]:
    read = [folder for folder in node_exporter.textfile_folders() if is_plain_path(folder)]

    def is_read(file: str) -> bool:
        return os.path.realpath(os.path.dirname(file)) in map(os.path.realpath, read)

    # With no reader in sight the file stays where it is: node_exporter may only be restarting.
    candidates = [
        *filter(is_plain_path, old_outfiles),
        *(f"{folder}/rocm.prom" for folder in read),
        *(file for file in _USUAL_OUTFILES if os.path.isdir(os.path.dirname(file))),
        _USUAL_OUTFILES[-1],
    ]
    outfile = plan.outfile = settings.outfile or next(filter(is_read, candidates), candidates[0])
    if not is_read(outfile):
        plan.attention.append(
            f"No node_exporter reads {outfile}. Install one, or set rocm_exporter_mode: http."
        )
    folder = os.path.dirname(outfile)
    if os.path.isdir(outfile) or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise GpuError(
            f"The metrics cannot go to {outfile}: it must be a file in a folder. "
            "Move what is in the way, or set rocm_exporter_outfile."
        )
    owner = (0, 0)
    if os.path.isdir(folder):
        owner = (os.stat(folder).st_uid, os.stat(folder).st_gid)
    else:
        plan.folders = [folder]
    age = time.time() - os.path.getmtime(outfile) if os.path.exists(outfile) else None
    if plan.booted and (age is None or age > _STALE_SECONDS):
        plan.reasons.append(f"{outfile} is {'missing' if age is None else 'stale'}")
    return units.textfile_units(outfile, owner, settings.sysroot)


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


def _unit_faults(name: str, states: dict[str, str]) -> list[str]:
    target = "timers" if name == units.TIMER else "multi-user"
    faults = []
    if not os.path.exists(f"{units.FOLDER}/{target}.target.wants/{name}"):
        faults.append(f"{name} is not enabled")
    if states.get(name, "active") != "active":
        faults.append(f"{name} is not running")
    return faults


def _is_leftover(path: str, outfile: str | None) -> bool:
    """A file of GPU metrics that nothing will refresh. Any other file is someone else's."""
    if outfile and os.path.realpath(path) == os.path.realpath(outfile):
        return False
    return "# TYPE amd_rocm_" in (read_file(path) or "")


def _existing(paths: list[str]) -> list[str]:
    return [path for path in paths if os.path.lexists(path)]
