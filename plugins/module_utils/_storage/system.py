"""What exporting and mounting both need of a host."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.plan import Plan
from .._system import installer
from .._system.files import ManagedFile, read_file
from .._system.platform import supported_platform
from .shares import HEADER


class Mount(NamedTuple):
    type: str
    source: str


def mounted_at(path: str) -> Mount | None:
    """From the kernel's table: a look at the folder itself would hang on a dead server."""
    table = read_file("/proc/self/mountinfo") or ""
    found = re.findall(rf"^(?:\S+ ){{4}}{re.escape(path)} .* - (\S+) (\S*) ", table, re.M)
    return Mount(*found[-1]) if found else None


def plan_package(plan: Plan, module: str, packages: Mapping[str, str]) -> None:
    """`module` is the kernel's part of NFS, and `packages` has the rest by package manager."""
    built_in = re.search(rf"\b{module}$", read_file("/proc/filesystems") or "", re.M)
    if not built_in and not os.path.isdir(f"/lib/modules/{os.uname().release}/kernel/fs/{module}"):
        raise GpuError(
            f"This host's kernel has no module {module}, as in a container. Install the running "
            "kernel's modules, or provide the folders yourself and unset shared_storage_shares."
        )
    plan.changes += installer.installing([packages[supported_platform().manager]])


def own_file(path: str, text: str) -> ManagedFile:
    if os.path.lexists(path) and not is_ours(path):
        raise GpuError(f"This role did not write {path}, and leaves it alone. Move it aside.")
    return ManagedFile(path, HEADER + text)


def is_ours(path: str) -> bool:
    return (read_file(path) or "").startswith(HEADER)
