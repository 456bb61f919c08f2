"""The boot unit and its program."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .._base import wait
from .._base.errors import GpuError
from .._base.values import is_plain_path
from .._system import systemd
from .._system.deployment import Deployment, require_systemd_and_python
from .._system.files import ManagedFile, read_file
from .._system.program import Program
from . import boot
from .settings import Settings

UNIT = f"{boot.PROGRAM}.service"
RESTORER = Program(
    path=f"/usr/local/sbin/{boot.PROGRAM}",
    library=f"/usr/local/lib/{boot.PROGRAM}",
    role="gpu_partition",
    entry="_partition.boot",
)

_PATH = f"{systemd.UNITS}/{UNIT}"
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


def kept() -> dict[str, str]:
    """What the unit restores now, by the names of the role's variables."""
    text = read_file(_PATH) or ""
    found = re.findall(r"--(compute|memory|devices) ((?:(?!--)\S+ ?)+)", text)
    return {**dict(found), **({"reload_driver": "true"} if "--reload-driver" in text else {})}


def deployment(settings: Settings, addresses: Sequence[str], sysroot: str) -> Deployment:
    if not settings.keeps_modes:
        return Deployment(obsolete=(_PATH, RESTORER.path, RESTORER.library), units=[UNIT])
    require_systemd_and_python("Restoring the modes at boot", "leave the modes unset")
    text = _TEXT.format(command=_command(settings, addresses, sysroot), seconds=_BOOT_SECONDS)
    return Deployment([RESTORER], [ManagedFile(_PATH, text)], units=[UNIT], enabled=UNIT)


def await_boot() -> None:
    """SSH is back before the unit has finished, and two must not switch modes at once."""
    if os.path.exists(_PATH) and not wait.until(
        lambda: not systemd.show(UNIT, "Job"), _BOOT_SECONDS
    ):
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
