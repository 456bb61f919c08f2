"""What the exporter puts on a host."""

from __future__ import annotations

import os

from .._system import systemd
from .._system.files import ManagedFile
from .._system.program import Program
from . import cli
from .settings import DEFAULT_INTERVAL

EXPORTER = Program(
    path=f"/usr/local/bin/{cli.PROGRAM}",
    library=f"/usr/local/lib/{cli.PROGRAM}",
    role="rocm_exporter",
    entry="_exporter.cli",
)
# The first two are the names that Puppet gave them.
TIMER = "prometheus_amd_rocm_stats.timer"
JOB = "prometheus_amd_rocm_stats.service"
SERVER = "prometheus_amd_rocm_stats_http.service"
NAMES = (TIMER, JOB, SERVER)
LOCKS = "/run/prometheus_amd_rocm_stats"

_HEADER = "# Managed by Ansible: gpufleet.node.rocm_exporter\n"

_TIMER = """\
[Unit]
Description=Collect AMD GPU metrics every {period}

[Timer]
{schedule}

[Install]
WantedBy=timers.target
"""

_JOB = """\
[Unit]
Description=Write AMD GPU metrics for node_exporter
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart={command}
TimeoutStartSec=30
# The folder's owner can write there without any capability.
User={uid}
Group={gid}
{folder_access}
# A reader that is stuck in the driver holds a lock here, so later runs pass over its GPU.
RuntimeDirectory=prometheus_amd_rocm_stats
RuntimeDirectoryMode=0700
RuntimeDirectoryPreserve=yes
IPAddressDeny=any
RestrictAddressFamilies=AF_UNIX
{sandbox}"""

_SERVER = """\
[Unit]
Description=Serve AMD GPU metrics to Prometheus
# DeviceAllow= can only name a kind of device that the kernel knows by then.
Wants=modprobe@drm.service
After=modprobe@drm.service network.target
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={command}
TimeoutStartSec=30
Restart=always
RestartSec=5
DynamicUser=yes
RestrictAddressFamilies=AF_INET AF_INET6
{sandbox}
[Install]
WantedBy=multi-user.target
"""

_SANDBOX = """\
TimeoutStopSec=5
MemoryMax=128M
TasksMax=256
LimitCORE=0
CapabilityBoundingSet=
NoNewPrivileges=yes
PrivateDevices=yes
# KFD hides a GPU's topology from whoever may not open its render node. No node is visible here.
DeviceAllow=char-drm rw
PrivateTmp=yes
ProtectSystem=strict
ProtectHome=tmpfs
ProtectProc=invisible
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
LockPersonality=yes
MemoryDenyWriteExecute=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources
SystemCallErrorNumber=EPERM
UMask=0077
"""

_HIDDEN_BY_SANDBOX = ("/home/", "/root/", "/run/user/", "/tmp/", "/var/tmp/")


def textfile_units(
    outfile: str, owner: tuple[int, int], sysroot: str, interval: int
) -> list[ManagedFile]:
    folder = os.path.dirname(outfile)
    pace = "" if interval == DEFAULT_INTERVAL else f" --interval {interval}"
    job = _JOB.format(
        command=_command(f"--outfile {outfile}{pace}", sysroot),
        uid=owner[0],
        gid=owner[1],
        folder_access=f"{'BindPaths' if _is_hidden(folder) else 'ReadWritePaths'}={folder}",
        sandbox=_sandbox(sysroot),
    )
    return [_file(JOB, job), _file(TIMER, _timer(interval))]


def _timer(interval: int) -> str:
    if interval == DEFAULT_INTERVAL:
        return _TIMER.format(period="minute", schedule="OnCalendar=minutely\nAccuracySec=5s")
    # A calendar can only say intervals that divide a minute or an hour.
    schedule = f"OnActiveSec=1s\nOnUnitActiveSec={interval}s\nAccuracySec=1s"
    return _TIMER.format(period=f"{interval} seconds", schedule=schedule)


def http_units(listen: str, sysroot: str) -> list[ManagedFile]:
    command = _command(f"--listen {listen}", sysroot)
    return [_file(SERVER, _SERVER.format(command=command, sandbox=_sandbox(sysroot)))]


def _command(target: str, sysroot: str) -> str:
    return f"{EXPORTER.path} {target}" + ("" if sysroot == "/" else f" --sysroot {sysroot}")


def _sandbox(sysroot: str) -> str:
    return _SANDBOX + (f"BindReadOnlyPaths={sysroot}\n" if _is_hidden(sysroot) else "")


def _is_hidden(folder: str) -> bool:
    return f"{folder}/".startswith(_HIDDEN_BY_SANDBOX)


def _file(name: str, content: str) -> ManagedFile:
    return ManagedFile(f"{systemd.UNITS}/{name}", _HEADER + content)
