"""The boot unit and its program: compare, install and remove."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_plain_path
from .._system.commands import attempt, has, run, systemd_runs
from .._system.files import UNITS, ManagedFile, has_drifted, write_file
from .._system.program import PYTHON, Program, read_interpreter, remove_paths
from . import boot
from .driver import wait_for
from .settings import Settings

UNIT = f"{boot.PROGRAM}.service"
RESTORER = Program(
    path=f"/usr/local/sbin/{boot.PROGRAM}",
    library=f"/usr/local/lib/{boot.PROGRAM}",
    role="gpu_partition",
    entry="_partition.boot",
)

_PATH = f"{UNITS}/{UNIT}"
_LINK = f"{UNITS}/multi-user.target.wants/{UNIT}"
_BOOT_SECONDS = 1200
_TEXT = """\
# Managed by Ansible: gpufleet.node.gpu_partition
[Unit]
Description=Restore the partition modes of AMD GPUs
# Whatever lists the GPUs once, or would keep them busy.
Before=kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
Before=slurmd.service docker.service containerd.service crio.service podman-restart.service
Before=amd-k8s-device-plugin.service amd-metrics-exporter.service gpuagent.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={command}
TimeoutStartSec={seconds}

[Install]
WantedBy=multi-user.target
"""


def compare(plan: Plan, settings: Settings, addresses: Sequence[str], sysroot: str) -> None:
    if not settings.keeps_modes:
        paths = (_LINK, _PATH, RESTORER.path, RESTORER.library)
        plan.steps["remove"] = list(filter(os.path.lexists, paths))
        plan.changes += [Change("remove", path) for path in plan.steps["remove"]]
        return
    cache_tag = read_interpreter().cache_tag
    if not cache_tag or not has("systemctl"):
        raise GpuError(f"Restoring the modes at boot needs systemd and {PYTHON}. Install them.")
    if RESTORER.library_drift(cache_tag):
        plan.steps["library"] = True
        plan.changes.append(Change("write", RESTORER.library))
    text = _TEXT.format(command=_command(settings, addresses, sysroot), seconds=_BOOT_SECONDS)
    drifted = list(filter(has_drifted, (RESTORER.launcher(), ManagedFile(_PATH, text))))
    plan.steps["write"] = [file._asdict() for file in drifted]
    plan.changes += [Change("write", file.path) for file in drifted]
    if not os.path.lexists(_LINK):
        plan.steps["enable"] = True
        plan.changes.append(Change("enable", UNIT))


def apply(plan: Plan) -> None:
    steps = plan.steps
    if systemd_runs():
        attempt("systemctl", "reset-failed", UNIT)  # What failed at boot has been put right.
        if steps.get("remove"):
            attempt("systemctl", "stop", UNIT)
    remove_paths(steps.get("remove", []))
    if steps.get("library"):
        RESTORER.install_library()
    for file in steps.get("write", []):
        write_file(ManagedFile(**file))
    if steps.get("enable"):
        run("systemctl", "enable", "--no-reload", UNIT)
    if systemd_runs() and any(map(steps.get, ("remove", "write", "enable"))):
        run("systemctl", "daemon-reload")


def await_boot() -> None:
    """SSH is back before the unit has finished, and two must not switch modes at once."""
    if os.path.exists(_PATH) and systemd_runs():
        job = ("systemctl", "show", "--property=Job", "--value", UNIT)
        if not wait_for(lambda: not attempt(*job).stdout.strip(), _BOOT_SECONDS):
            raise GpuError(f"{UNIT} has not finished. See systemctl list-jobs, and its log.")


def _command(settings: Settings, addresses: Sequence[str], sysroot: str) -> str:
    if not is_plain_path(sysroot):
        raise GpuError(
            f"gpu_sysroot is {sysroot!r}, which {UNIT} cannot hold. Give an absolute path "
            "without blanks, quotes, % or $."
        )
    compute, memory = settings.compute.kept, settings.memory.kept
    words = (
        RESTORER.path,
        compute and f"--compute {compute}",
        memory and f"--memory {memory}",
        "--reload-driver" if memory and settings.reload_driver else None,
        # By address, as the numbers would shift if a GPU fell off the bus.
        f"--devices {' '.join(addresses)}" if settings.devices else None,
        f"--sysroot {sysroot}" if sysroot != "/" else None,
    )
    return " ".join(filter(None, words))
