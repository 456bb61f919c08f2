"""Keep the active release apart from the others. AMD's install scripts favour the newest."""

from __future__ import annotations

import os
import re
from glob import glob

from ..._base.errors import GpuError
from ..._base.plan import Finding
from ..._system import sysfs
from ..._system.commands import attempt
from ..._system.files import ManagedFile, read_file, write_file
from ..._system.packages import Package, with_unmet_needs
from ..catalog.target import Link, Target
from ..packages.installed import is_rocms, is_single_version
from ..sources import files

_OPENCL_LINKER_PATH = "/etc/ld.so.conf.d/10-rocm-opencl.conf"
_RELEASE_FOLDER = r"/opt/rocm(?:-|/core-)\d+(?:\.\d+)+"


def hold_active(target: Target) -> None:
    """Before an install, so that no job meets the arriving release even for a moment."""
    if not target.side_by_side:
        return
    write_file(files.FIRST_LINKER_FILE)
    for link in _alternatives():
        if os.path.exists(link.target):
            attempt("update-alternatives", "--set", link.name, link.target)


def further_links(target: Target) -> list[Link]:
    """Those that AMD's scripts add to the target's own, such as /usr/bin/hipcc."""
    own = {link.name for link in target.links}
    wanted = (
        link._replace(target=re.sub(_RELEASE_FOLDER, str(target.prefix), link.target))
        for link in (_alternatives() if target.side_by_side else [])
        if link.name not in own
    )
    return [link for link in wanted if os.path.exists(link.target)]


def _alternatives() -> list[Link]:
    """The links that lead into a release now, and that any release may claim."""
    found = []
    for name in sorted(sysfs.list_names("/etc/alternatives")):
        choice = f"/etc/alternatives/{name}"
        places = ("/opt/rocm", f"/opt/rocm/{name.removeprefix('rocm-')}", f"/usr/bin/{name}")
        # core-10 is for that major release alone.
        if re.match(_RELEASE_FOLDER, chosen := _link_text(choice)) and not name.startswith("core-"):
            found += [Link(name, path, chosen) for path in places if _link_text(path) == choice]
    return found


def _link_text(path: str) -> str:
    return os.readlink(path) if os.path.islink(path) else ""


def mended_linker_files(target: Target) -> list[ManagedFile]:
    """rocm-opencl names the release that was installed last. /opt/rocm follows the active one."""
    text = read_file(_OPENCL_LINKER_PATH) or ""
    if not _inactive_in(text, target):
        return []
    return [ManagedFile(_OPENCL_LINKER_PATH, re.sub(_RELEASE_FOLDER, target.links[0].path, text))]


def linker_findings(target: Target) -> list[Finding]:
    paths = {"/etc/ld.so.conf", *glob("/etc/ld.so.conf.d/*.conf")} - {_OPENCL_LINKER_PATH}
    return [
        Finding(
            "mixed_rocm",
            "drift",
            f"{path} puts {folder} on the linker's path beside the active release. Take it out.",
        )
        for path in sorted(paths)
        for folder in _inactive_in(read_file(path) or "", target)
    ]


def _inactive_in(text: str, target: Target) -> list[str]:
    named = re.findall(rf"^\s*({_RELEASE_FOLDER})", text, re.M)
    return [member.prefix for member in target.inactive if member.prefix and member.prefix in named]


def refuse_dependants(target: Target, installed: list[Package]) -> None:
    """A multi-version package does not stand in for its plain twin."""
    staying = [package for package in installed if not is_single_version(package, target)]
    if len(staying) == len(installed):
        return
    unmet = with_unmet_needs((package for package in staying if not is_rocms(package)), staying)
    if names := sorted({p.name for p in set(unmet) - set(with_unmet_needs(unmet, installed))}):
        raise GpuError(
            f"ROCm's plain packages are needed by {', '.join(names)}, and AMD rules them out "
            "beside multi-version ones. Remove what needs them, or set rocm_keep_versions to []."
        )
