"""Make a release the one in use: /opt/rocm, the linker's path and PATH.

/opt/rocm is one link under classic releases, and a folder of links under the Core SDK.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ..._base.errors import GpuError
from ..._base.plan import Change
from ..._system import sysfs
from ..._system.commands import attempt, run
from ..._system.files import ManagedFile, has_drifted, read_file, write_file
from ..._system.packages import Package
from ..catalog.target import Link, Target, classic_link, core_sdk_links
from ..catalog.version import leading_version
from ..packages.installed import installed_releases
from ..sources import files
from . import side_by_side

_TOP = "/opt/rocm"


def pending(target: Target) -> list[Change]:
    return [
        *(Change("write", f.path) for f in _drifted_files(target)),
        *(Change("remove", path) for path in _obsolete_files(target)),
        *(
            Change("point", f"{link.path} at {link.target}", disruptive=os.path.exists(link.path))
            for link in _wrong_links(target)
        ),
        *([] if _linker_knows(target) else [Change("run", "ldconfig")]),
    ]


def activate(target: Target, *, check_mode: bool) -> list[files.FileChange]:
    drifted, obsolete = _drifted_files(target), _obsolete_files(target)
    changes = [files.FileChange(file.path, read_file(file.path), file.content) for file in drifted]
    changes += [files.FileChange(path, read_file(path), None) for path in obsolete]
    if check_mode:
        return changes
    for file in drifted:
        write_file(file)
    for path in obsolete:
        os.unlink(path)
    for folder in (f"{files.MODULES}/rocm", files.MODULES, os.path.dirname(files.MODULES)):
        with suppress(OSError):
            os.rmdir(folder)
    for link in _wrong_links(target):
        with suppress(OSError):  # an empty folder, or a link that was replaced by hand
            (os.unlink if os.path.islink(link.path) else os.rmdir)(link.path)
        # Left to itself, the alternative follows the newest release rather than the pinned one.
        run("update-alternatives", "--install", link.path, link.name, link.target, "1")
        run("update-alternatives", "--set", link.name, link.target)
        if not os.path.lexists(link.path):
            os.symlink(f"/etc/alternatives/{link.name}", link.path)
    run("ldconfig")
    return changes


def switches(target: Target) -> bool:
    """Whether /opt/rocm leaves a release that stays installed, and that a job may be using."""
    return bool(target.side_by_side) and any(os.path.exists(x.path) for x in _wrong_links(target))


def _drifted_files(target: Target) -> list[ManagedFile]:
    drifted = filter(has_drifted, files.environment_files(target))
    return [*drifted, *side_by_side.mended_linker_files(target)]


def _obsolete_files(target: Target) -> list[str]:
    modules = (f"{files.MODULES}/rocm/{name}" for name in sysfs.list_names(f"{files.MODULES}/rocm"))
    fixed = (files.LINKER_PATH, files.SHELL_PATH, files.FIRST_LINKER_PATH, files.MODULE_PATH)
    wanted = {file.path for file in files.environment_files(target)}
    return [path for path in (*fixed, *modules) if path not in wanted and os.path.lexists(path)]


def _wrong_links(target: Target) -> list[Link]:
    return [
        link
        for link in (*target.links, *side_by_side.further_links(target))
        if os.path.realpath(link.path) != os.path.realpath(link.target)
    ]


def holds_release(target: Target) -> bool:
    """Whether the release's own folder is there, whatever the package database says."""
    version = target.settings.version
    if not (target.prefix and version):
        return True
    if version.is_core_sdk:
        return os.path.isdir(f"{target.prefix}/lib")
    return leading_version(sysfs.read_text(f"{target.prefix}/.info/version") or "") == version


def _linker_knows(target: Target) -> bool:
    libraries = [name for name in sysfs.list_names(f"{_TOP}/lib") if ".so." in name]
    if not (target.prefix and libraries):
        return True
    cached = attempt("ldconfig", "--print-cache").stdout
    if target.side_by_side and not all(map(os.path.exists, re.findall(f"=> ({_TOP}.*)", cached))):
        return False  # it is from before a switch
    return any(
        f"{top}/lib/{name}\n" in cached for top in (_TOP, target.prefix) for name in libraries
    )


def refuse_obstacles(target: Target, installed: list[Package]) -> None:
    """A real file or folder where a link belongs is someone's work, unless a package owns it."""
    if any(release.is_core_sdk for release in installed_releases(installed)):
        places = [link.path for link in target.links if link.path != _TOP]
        # What the Core SDK's removal would leave in the folder, such as an add-on's files.
        others = (f"{_TOP}/{n}" for n in sysfs.list_names(_TOP) if not n.startswith("core-"))
        if target.links and not places and not os.path.islink(_TOP):
            places = [_TOP] if not all(map(os.path.islink, others)) else []
    else:
        places = [] if os.path.islink(_TOP) else [link.path for link in target.links]
    for path in places:
        if not os.path.islink(path) and (os.path.isfile(path) or sysfs.list_names(path)):
            raise GpuError(f"{path} must be a link, but holds files of its own. Move it away.")


def clear_dead_links(target: Target) -> None:
    """After a release is removed: a leftover link would send the next one's files astray."""
    wants_folder = any(link.path != _TOP for link in target.links)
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
