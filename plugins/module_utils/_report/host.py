"""What the report says about an AMD host, whatever the inventory asks of it."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._access import device_nodes
from .._commands import has
from .._packages import installed_packages
from .._platform import read_platform
from .._rocm import driver
from .._rocm.installed import amd_release, installed_version


def describe_host(
    gpus: Sequence[Mapping[str, Any]], sysroot: str, metrics_file: str | None
) -> dict[str, Any]:
    manager = read_platform().manager
    packages = installed_packages(manager) if has("dpkg" if manager == "apt" else "rpm") else []
    outdated = driver.is_outdated(dkms=any(p.name == "amdgpu-dkms" for p in packages))
    return {
        "rocm_installed": installed_version(packages),
        "rocm_releases": [str(r) for r in sorted(set(filter(None, map(amd_release, packages))))],
        "device_access": _device_access(),
        "metrics_age_seconds": _age(metrics_file),
        "reboot_required": outdated and driver.changed_since_boot(driver.running_kernel()),
        "attention": driver.obstacles(sysroot, gpus, dkms=False),
    }


def _device_access() -> str | None:
    """Who can open every one of the device nodes."""
    modes = [node.st_mode for node in device_nodes().values()]
    if not modes:
        return None
    if all(mode & stat.S_IWOTH for mode in modes):
        return "everyone"
    groups = all(node.st_gid and node.st_mode & stat.S_IWGRP for node in device_nodes().values())
    return "group" if groups else "root"


def _age(path: str | None) -> int | None:
    return int(time.time() - os.path.getmtime(path)) if path and os.path.exists(path) else None
