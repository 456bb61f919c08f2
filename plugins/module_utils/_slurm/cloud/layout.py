"""What nodes on demand put on the controller, and in the folder that it shares with them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace

from ..._storage.mounts import PACKAGES
from ..._storage.shares import Share
from ..._system import systemd
from ..._system.files import ManagedFile
from ..._system.packages import APT_RETRY_AT_ONCE
from ..._system.program import PYTHON, Program
from .. import pools
from . import power

POWER = Program(
    path=pools.RESUME_PROGRAM,
    library="/usr/local/lib/gpufleet-slurm-cloud",
    role="slurm",
    entry="_slurm.cloud.power",
)

TIMER = "gpufleet-slurm-cloud.timer"
_HEADER = "# Managed by Ansible: gpufleet.node.slurm\n"
_TIMER = f"""{_HEADER}[Unit]
Description=Stop the machines that Slurm no longer wants

[Timer]
OnActiveSec=60
OnUnitInactiveSec=60
AccuracySec=5

[Install]
WantedBy=timers.target
"""
_SERVICE = f"""{_HEADER}[Unit]
Description=Stop the machines that Slurm no longer wants

[Service]
Type=oneshot
User=slurm
ExecStart={pools.SUSPEND_PROGRAM}
SyslogIdentifier={power.LOG_TAG}
"""
CONTROLLER_FILES = (
    replace(POWER, path=pools.SUSPEND_PROGRAM).launcher(),
    ManagedFile(f"{systemd.UNITS}/{TIMER}", _TIMER),
    ManagedFile(f"{systemd.UNITS}/{TIMER.replace('.timer', '.service')}", _SERVICE),
)

_INSTALL = {
    "apt": f"apt-get update --quiet {APT_RETRY_AT_ONCE} && "
    "DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 "
    f'apt-get install --yes --quiet --no-install-recommends {APT_RETRY_AT_ONCE} "$1"',
    "dnf": 'dnf install --assumeyes "$1"',
}
_BOOT = """\
#!/bin/sh
{header}set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
# At a first boot, the network or the package manager may not be free yet.
retry() {{
    for _ in $(seq 30); do "$@" && return; sleep 4; done
    echo "Giving up on: $*" >&2
    exit 1
}}
add() {{ {install}; }}
[ -x {python} ] || retry add python3
{mount}retry test -e {program}
exec {python} -I {program}"""
_MOUNT = """\
command -v mount.nfs > /dev/null || retry add {package}
mkdir -p {path}
mountpoint --quiet {path} || retry mount -t nfs -o {options} {source} {path}
"""


def join_program(folder: str) -> Program:
    return Program(
        path=f"{folder}/join",
        library=f"{folder}/lib",
        role="slurm",
        entry="_slurm.cloud.join",
    )


def boot_script(folder: str, shares: Sequence[Share], manager: str) -> str:
    """All but its last word, the node's name. It holds no secret: a cloud shows it to many."""
    mounts = (
        _MOUNT.format(
            package=PACKAGES[manager],
            path=share.path,
            options=",".join(share.options),
            source=shlex.quote(share.source),
        )
        for share in shares
        if share.holds(folder)
    )
    return _BOOT.format(
        header=_HEADER,
        install=_INSTALL[manager],
        python=PYTHON,
        mount="".join(mounts),
        program=join_program(folder).path,
    )


def json_file(path: str, document: object, mode: str = "0644") -> ManagedFile:
    return ManagedFile(path, json.dumps(document, indent=2, sort_keys=True) + "\n", mode)
