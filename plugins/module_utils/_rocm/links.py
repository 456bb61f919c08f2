"""/opt/rocm: one link under classic releases, a folder of links under the Core SDK."""

from __future__ import annotations

import os
from contextlib import suppress

from .._commands import attempt
from .._errors import GpuError
from .._hardware import sysfs
from .._packages import Package
from .plan import Link, Plan, classic_link, core_sdk_links
from .version import leading_version

_TOP = "/opt/rocm"


def wrong_links(plan: Plan) -> list[Link]:
    return [
        link for link in plan.links if os.path.realpath(link.path) != os.path.realpath(link.target)
    ]


def holds_release(plan: Plan) -> bool:
    """Whether the release's own folder is there, whatever the package database says."""
    version = plan.settings.version
    if not (plan.prefix and version):
        return True
    if version.is_core_sdk:
        return os.path.isdir(f"{plan.prefix}/lib")
    return leading_version(sysfs.read_text(f"{plan.prefix}/.info/version") or "") == version


def linker_knows(plan: Plan) -> bool:
    libraries = [name for name in sysfs.list_names(f"{_TOP}/lib") if ".so." in name]
    if not (plan.prefix and libraries):
        return True
    cached = attempt("ldconfig", "--print-cache").stdout
    return any(f"{top}/lib/{name}\n" in cached for top in (_TOP, plan.prefix) for name in libraries)


def refuse_obstacles(plan: Plan, installed: list[Package]) -> None:
    """A real file or folder where a link belongs is someone's work, unless a package owns it."""
    if any(package.name.startswith("amdrocm") for package in installed):
        places = [link.path for link in plan.links if link.path != _TOP]
    else:
        places = [] if os.path.islink(_TOP) else [link.path for link in plan.links]
    for path in places:
        if not os.path.islink(path) and (os.path.isfile(path) or sysfs.list_names(path)):
            raise GpuError(f"{path} must be a link, but holds files of its own. Move it away.")


def clear_dead_links(plan: Plan) -> None:
    """After a release is removed: a leftover link would send the next one's files astray."""
    wants_folder = any(link.path != _TOP for link in plan.links)
    if os.path.islink(_TOP):
        if wants_folder or not os.path.exists(f"{_TOP}/.info/version"):
            _remove(classic_link(""))
        return
    for link in core_sdk_links(""):
        if os.path.islink(link.path) and not os.path.exists(link.path):
            _remove(link)
    with suppress(OSError):
        os.rmdir(_TOP)


def _remove(link: Link) -> None:
    with suppress(OSError):
        target = os.readlink(f"/etc/alternatives/{link.name}")
        attempt("update-alternatives", "--remove", link.name, target)
    with suppress(FileNotFoundError):
        os.unlink(link.path)
