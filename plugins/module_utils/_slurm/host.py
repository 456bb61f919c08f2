"""What a host needs before it can run Slurm, and which of its daemons are behind their files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from .._base.errors import GpuError
from .._system import sysfs, systemd
from .._system.packages import installed_packages
from .._system.platform import Platform
from . import syntax
from .cluster import SLURM_CONF

GRES_CONF = "/etc/slurm/gres.conf"
CGROUP_CONF = "/etc/slurm/cgroup.conf"
SLURMDBD_CONF = "/etc/slurm/slurmdbd.conf"
MUNGE_KEY = "/etc/munge/munge.key"
SLURMD_DROP_IN = f"{systemd.UNITS}/slurmd.service.d/gpufleet.conf"

_PACKAGES = {
    "apt": {
        "munge": "munge",
        "client": "slurm-client",
        "slurmctld": "slurmctld",
        "slurmd": "slurmd",
        "slurmdbd": "slurmdbd",
        "mariadb": "mariadb-server",
    },
    "dnf": {
        "munge": "munge",
        "client": "slurm",
        "slurmctld": "slurm-slurmctld",
        "slurmd": "slurm-slurmd",
        "slurmdbd": "slurm-slurmdbd",
        "mariadb": "mariadb-server",
    },
}
_READS = {
    "munge": (MUNGE_KEY,),
    "slurmctld": (SLURM_CONF,),
    "slurmd": (SLURM_CONF, GRES_CONF, CGROUP_CONF, SLURMD_DROP_IN),
    "slurmdbd": (SLURMDBD_CONF,),
}


def packages(platform: Platform, units: Iterable[str]) -> list[str]:
    if platform.distribution == "debian" and platform.major < 12:
        raise GpuError(
            f"The Slurm of {platform} is too old to tell AMD GPUs from NVIDIA's, which takes "
            "21.08. Upgrade the host, or leave it out of the cluster."
        )
    return [_PACKAGES[platform.manager][part] for part in ("client", *units)]


def controller_version(platform: Platform) -> tuple[int, int] | None:
    """From its package, as Slurm's own commands need a slurm.conf even for that."""
    name = _PACKAGES[platform.manager]["slurmctld"]
    versions = (each.version for each in installed_packages(platform.manager) if each.name == name)
    found = re.search(r"([0-9]+)\.([0-9]+)", next(versions, ""))
    return (int(found[1]), int(found[2])) if found else None


def cgroup_conf(cgroups: bool, settings: Mapping[str, object]) -> str:
    defaults = {"ConstrainCores": cgroups, "ConstrainDevices": cgroups}
    return syntax.HEADER + syntax.lines(syntax.merge(defaults, settings, "slurm_cgroup_settings"))


def check_cgroups(platform: Platform, mount: str = "/sys/fs/cgroup") -> None:
    """Without this, the node would show as idle and then fail every job."""
    unified = sysfs.read_text(f"{mount}/cgroup.controllers")
    if unified is None:
        usable = all(os.access(f"{mount}/{name}", os.W_OK) for name in ("cpuset", "devices"))
    elif platform.distribution == "ubuntu" and platform.major < 23:
        raise GpuError(
            f"The Slurm of {platform} cannot use cgroup v2. Boot the host with "
            "systemd.unified_cgroup_hierarchy=0, or set slurm_cgroups: false."
        )
    else:
        usable = "cpuset" in unified.split() and os.access(mount, os.W_OK)
    if not usable:
        raise GpuError(
            f"Slurm cannot confine jobs here: the controllers in {mount} are missing or "
            "read-only, as in a container. Set slurm_cgroups: false to run jobs unconfined."
        )


def lacks_dbus(root: str = "/") -> bool:
    """Under cgroup v2, slurmd asks systemd for a scope over D-Bus, even if it confines nothing."""
    unified = os.path.exists(os.path.join(root, "sys/fs/cgroup/cgroup.controllers"))
    return unified and not os.path.exists(os.path.join(root, "run/dbus/system_bus_socket"))


def is_stale(unit: str, *also: str) -> bool:
    """Whether it started before its files last changed. A handler is lost if a run is cut short."""
    started, paths = systemd.started_at(unit), filter(os.path.exists, (*_READS[unit], *also))
    return started is not None and any(os.path.getmtime(path) > started for path in paths)
