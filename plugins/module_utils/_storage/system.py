"""What exporting and mounting both need of a host."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system import installer
from .._system.commands import attempt
from .._system.files import ManagedFile, has_drifted, read_file
from .._system.packages import installed_packages, missing_packages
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
    manager = supported_platform().manager
    plan.steps["install"] = missing_packages([packages[manager]], installed_packages(manager))
    plan.changes += [Change("install", name) for name in plan.steps["install"]]


def install_package(plan: Plan) -> None:
    if names := plan.steps.get("install"):
        installer.refresh_index()
        installer.install(names)


def plan_file(plan: Plan, path: str, text: str) -> bool:
    if os.path.lexists(path) and not is_ours(path):
        raise GpuError(f"This role did not write {path}, and leaves it alone. Move it aside.")
    file = ManagedFile(path, HEADER + text)
    if drifted := has_drifted(file):
        plan.changes.append(Change("write", path))
        plan.steps.setdefault("write", []).append(file._asdict())
    return drifted


def plan_removal(plan: Plan, path: str) -> bool:
    if ours := is_ours(path):
        plan.changes.append(Change("remove", path))
        plan.steps.setdefault("remove", []).append(path)
    return ours


def is_ours(path: str) -> bool:
    return (read_file(path) or "").startswith(HEADER)


def unit_is(state: str, unit: str) -> bool:
    return not attempt("systemctl", f"is-{state}", "--quiet", unit).rc
