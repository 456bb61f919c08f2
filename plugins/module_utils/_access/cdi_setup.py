"""Plan and install the CDI file with what refreshes it: a program, its unit and a udev rule."""

from __future__ import annotations

import os
import re
from glob import glob

from .._base.errors import GpuError
from .._base.plan import Plan
from .._base.values import is_plain_path
from .._system import systemd
from .._system.deployment import Deployment, require_systemd_and_python
from .._system.files import ManagedFile, read_file
from .._system.program import Program
from . import cdi_file, udev
from .cdi import KIND

PROGRAM = Program(
    path="/usr/local/sbin/gpufleet-cdi",
    library="/usr/local/lib/gpufleet-cdi",
    role="gpu_access",
    entry="_access.cdi_file",
)
SPEC_FOLDERS = ("/etc/cdi", "/var/run/cdi")

SERVICE = "gpufleet-cdi.service"
_UNIT_PATH = f"{systemd.UNITS}/{SERVICE}"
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
    f'RUN+="/bin/systemctl --no-block restart {SERVICE}"\n',
)
_SAME_KIND = re.compile(rf"""^[^#\n]*?\bkind["']?\s*:\s*["']?{re.escape(KIND)}(?![\w.-])""", re.M)


def keep(plan: Plan, sysroot: str) -> None:
    refusals = len(plan.refusals)
    _refuse_host(plan, sysroot)
    if len(plan.refusals) > refusals:
        return
    spec = cdi_file.wanted_file(sysroot)
    command = PROGRAM.path + ("" if sysroot == "/" else f" --sysroot {sysroot}")
    changes = Deployment(
        programs=[PROGRAM],
        files=[
            ManagedFile(_UNIT_PATH, _UNIT.format(command=command)),
            _RULE,
            *filter(None, [spec]),
        ],
        obsolete=[] if spec else [cdi_file.PATH],
        units=[SERVICE],
        enabled=SERVICE,
        after=_prove,
    ).changes()
    plan.changes += changes
    plan.state["cdi"] = "drifted" if changes else "current" if spec else "no_gpu"
    if not spec:
        plan.notice(
            "No AMD GPU can compute yet. The CDI file is written when amdgpu brings one up."
        )


def drop(plan: Plan) -> None:
    ours = (_RULE.path, _UNIT_PATH, PROGRAM.path, PROGRAM.library, cdi_file.PATH)
    changes = Deployment(obsolete=ours, units=[SERVICE], after=udev.reload).changes()
    plan.changes += changes
    plan.state["cdi"] = "drifted" if changes else "absent"
    if foreign := _foreign_files():
        plan.notice(f"Left in place, as another tool's CDI file for {KIND}: {', '.join(foreign)}.")


def _prove() -> None:
    """Better to learn now than at the next boot."""
    udev.reload()
    if systemd.runs() and systemd.try_to("start", SERVICE).rc:
        raise GpuError(
            f"{SERVICE} does not run, so the CDI file would go stale. "
            f"Put right what `journalctl --unit {SERVICE}` names, then run again."
        )


def _refuse_host(plan: Plan, sysroot: str) -> None:
    if foreign := _foreign_files():
        plan.refuse(
            f"Another tool describes {KIND} in {', '.join(foreign)}, and two files would clash or "
            "hide each other. Remove that file and what writes it, or set gpu_access_cdi to false."
        )
    with plan.refusing():
        require_systemd_and_python("The CDI file", "leave gpu_access_cdi unset")
    if not (is_plain_path(sysroot) and os.path.isdir(sysroot)):
        plan.refuse(
            f"gpu_sysroot is {sysroot!r}. It goes into a systemd unit, so give the absolute path "
            "of a folder, in letters, digits and _./+@=,- only."
        )


def _foreign_files() -> list[str]:
    """By their text, as hosts have no YAML parser."""
    paths = (
        path
        for folder in SPEC_FOLDERS
        for pattern in ("*.json", "*.yaml", ".*.json", ".*.yaml")
        for path in glob(f"{folder}/{pattern}")
    )
    return sorted(p for p in paths if p != cdi_file.PATH and _SAME_KIND.search(read_file(p) or ""))
