"""What the health check puts on a host."""

from __future__ import annotations

from .._system import systemd
from .._system.files import ManagedFile
from .._system.program import Program
from . import cli, settings

PROGRAM = Program(
    path=f"/usr/local/bin/{cli.PROGRAM}",
    library=f"/usr/local/lib/{cli.PROGRAM}",
    role="gpu_health",
    entry="_health.cli",
)

TIMER, JOB = "gpu-health.timer", "gpu-health.service"
DROP_IN = f"{systemd.UNITS}/slurmd.service.d/gpu-health.conf"

_TIMER = """\
# Managed by Ansible: gpufleet.node.gpu_health
[Unit]
Description=Check the AMD GPUs every {interval} seconds

[Timer]
OnActiveSec={first}
OnUnitInactiveSec={interval}
AccuracySec=1s

[Install]
WantedBy=timers.target
"""

_JOB = f"""\
# Managed by Ansible: gpufleet.node.gpu_health
[Unit]
Description=Check the AMD GPUs
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart={PROGRAM.path} --act
# A sick GPU is a result. The unit fails when the check could not tell.
SuccessExitStatus=1
TimeoutStartSec=90
TimeoutStopSec=5
# A reader that is stuck in the driver cannot be killed. This keeps them from piling up.
TasksMax=64
RuntimeDirectory=gpu-health
RuntimeDirectoryPreserve=yes
StateDirectory=gpufleet/health
# It stays root, for the kernel's log, the kubelet's credentials and Slurm's drain.
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
ProtectControlGroups=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
"""

_DROP_IN = f"""\
# Managed by Ansible: gpufleet.node.gpu_health
[Service]
# After a boot, this fails for as long as the node is sick and cannot be drained.
ExecStartPre={PROGRAM.path} --before-slurmd
Restart=on-failure
RestartSec=30
"""

_SECONDS_FOR_THE_DRIVER = 60  # to load after a boot


def files(chosen: settings.Settings) -> list[ManagedFile]:
    timer = _TIMER.format(interval=chosen.interval, first=_SECONDS_FOR_THE_DRIVER)
    return [
        ManagedFile(f"{systemd.UNITS}/{JOB}", _JOB),
        ManagedFile(f"{systemd.UNITS}/{TIMER}", timer),
        ManagedFile(settings.PATH, chosen.as_text()),
        *([ManagedFile(DROP_IN, _DROP_IN)] if chosen.slurm else []),
    ]
