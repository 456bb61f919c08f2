"""Plan and install the CDI file with what refreshes it: a program, its unit and a udev rule."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from glob import glob
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_plain_path
from .._system.commands import attempt, has, run, systemd_runs
from .._system.files import UNITS, ManagedFile, has_drifted, read_file
from .._system.program import PYTHON, Program, read_interpreter
from . import cdi_file, udev
from .cdi import KIND

PROGRAM = Program(
    path="/usr/local/sbin/gpufleet-cdi",
    library="/usr/local/lib/gpufleet-cdi",
    role="gpu_access",
    entry="_access.cdi_file",
)
SPEC_FOLDERS = ("/etc/cdi", "/var/run/cdi")

_SERVICE = "gpufleet-cdi.service"
_UNIT_PATH = f"{UNITS}/{_SERVICE}"
_BOOT_LINK = f"{UNITS}/multi-user.target.wants/{_SERVICE}"
_UNIT = """\
# Managed by Ansible: gpufleet.node.gpu_access
[Unit]
Description=Describe the AMD GPUs to container runtimes
After=systemd-udev-trigger.service gpufleet-partition.service
Before=docker.service containerd.service crio.service kubelet.service
Before=podman.service podman-restart.service
# udev restarts it once for each render node.
StartLimitIntervalSec=0

[Service]
Type=oneshot
# At boot, udev may still be loading amdgpu.
ExecStartPre=-udevadm settle --timeout=120
ExecStart={command}
TimeoutStartSec=180

[Install]
WantedBy=multi-user.target
"""
# A start would be lost on a run that is under way, and has read the hardware already.
_RULE = ManagedFile(
    "/etc/udev/rules.d/90-gpufleet-cdi.rules",
    "# Managed by Ansible: gpufleet.node.gpu_access\n"
    'ACTION=="add|remove", SUBSYSTEM=="drm", KERNEL=="renderD*", '
    f'RUN+="/bin/systemctl --no-block restart {_SERVICE}"\n',
)
_SAME_KIND = re.compile(rf"""^[^#\n]*?\bkind["']?\s*:\s*["']?{re.escape(KIND)}(?![\w.-])""", re.M)


def keep(plan: Plan, sysroot: str) -> None:
    cache_tag = read_interpreter().cache_tag
    if refusals := _refusals(sysroot, has_python=bool(cache_tag)):
        for refusal in refusals:
            plan.refuse(refusal)
        return
    spec = cdi_file.wanted_file(sysroot)
    command = PROGRAM.path + ("" if sysroot == "/" else f" --sysroot {sysroot}")
    files = (
        PROGRAM.launcher(),
        ManagedFile(_UNIT_PATH, _UNIT.format(command=command)),
        _RULE,
        spec,
    )
    write = [file for file in files if file and has_drifted(file)]
    remove = [cdi_file.PATH] if not spec and os.path.lexists(cdi_file.PATH) else []
    library = bool(PROGRAM.library_drift(cache_tag))
    changes = [
        *[Change("write", PROGRAM.library)] * library,
        *(Change("write", file.path) for file in write),
        *(Change("remove", path) for path in remove),
        *[Change("enable", _SERVICE)] * (not os.path.exists(_BOOT_LINK)),
    ]
    plan.state["cdi"] = "drifted" if changes else "current" if spec else "no_gpu"
    if not spec:
        plan.notice(
            "No AMD GPU can compute yet. The CDI file is written when amdgpu brings one up."
        )
    if changes:
        plan.changes += changes
        plan.steps.setdefault("write", []).extend(file._asdict() for file in write)
        plan.steps["cdi"] = {"keep": True, "library": library, "remove": remove}


def drop(plan: Plan) -> None:
    ours = (_RULE.path, _BOOT_LINK, _UNIT_PATH, PROGRAM.path, PROGRAM.library, cdi_file.PATH)
    remove = list(filter(os.path.lexists, ours))
    plan.state["cdi"] = "drifted" if remove else "absent"
    if remove:
        plan.changes += [Change("remove", path) for path in remove]
        plan.steps["cdi"] = {"keep": False, "library": False, "remove": remove}
    if foreign := _foreign_files():
        plan.notice(f"Left in place, as another tool's CDI file for {KIND}: {', '.join(foreign)}.")


def apply(step: Mapping[str, Any]) -> None:
    """Once the plan's files are written."""
    if step["library"]:
        PROGRAM.install_library()
    if not step["keep"]:  # Neither a run under way nor a failed one may outlast the unit.
        attempt("systemctl", "stop", _SERVICE)
        attempt("systemctl", "reset-failed", _SERVICE)
    for path in filter(os.path.lexists, step["remove"]):
        (shutil.rmtree if path == PROGRAM.library else os.unlink)(path)
    if step["keep"]:
        run("systemctl", "enable", "--no-reload", _SERVICE)
    if udev.is_running():
        run("udevadm", "control", "--reload")
    if systemd_runs():
        run("systemctl", "daemon-reload")
        # Better to learn now than at the next boot.
        if step["keep"] and attempt("systemctl", "start", _SERVICE).rc:
            raise GpuError(
                f"{_SERVICE} does not run, so the CDI file would go stale. "
                f"Put right what `journalctl --unit {_SERVICE}` names, then run again."
            )


def _refusals(sysroot: str, *, has_python: bool) -> list[str]:
    refusals = []
    if foreign := _foreign_files():
        refusals.append(
            f"Another tool describes {KIND} in {', '.join(foreign)}, and two files would clash or "
            "hide each other. Remove that file and what writes it, or set gpu_access_cdi to false."
        )
    if not (has("systemctl") and has_python):
        refusals.append(
            f"systemd and {PYTHON} keep the CDI file right, and this host lacks one of them. "
            "Install it, or leave gpu_access_cdi unset."
        )
    if not (is_plain_path(sysroot) and os.path.isdir(sysroot)):
        refusals.append(
            f"gpu_sysroot is {sysroot!r}. It goes into a systemd unit, so give the absolute path "
            "of a folder, in letters, digits and _./+@=,- only."
        )
    return refusals


def _foreign_files() -> list[str]:
    """By their text, as hosts have no YAML parser."""
    paths = (
        path
        for folder in SPEC_FOLDERS
        for pattern in ("*.json", "*.yaml", ".*.json", ".*.yaml")
        for path in glob(f"{folder}/{pattern}")
    )
    return sorted(p for p in paths if p != cdi_file.PATH and _SAME_KIND.search(read_file(p) or ""))
