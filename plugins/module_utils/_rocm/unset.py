"""An unset variable removes nothing, so what an earlier run has left stands in for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.errors import GpuError
from .._base.values import is_unset
from .._system import sysfs
from .._system.files import read_file
from .catalog.target import Target
from .sources import files, versionlock


def with_what_is_there(options: Mapping[str, Any]) -> dict[str, Any]:
    filled = dict(options)
    if is_unset(options.get("version")):
        return filled
    if is_unset(options.get("keep_versions")):  # Each release that is kept has its module file.
        names = sysfs.list_names(f"{files.MODULES}/rocm")
        filled["keep_versions"] = [name for name in names if name[0].isdigit()]
    is_absent = str(options.get("state")).strip().lower() == "absent"
    if is_unset(options.get("source")) and not is_absent:
        has_pin = files.DISTRO_NAMES in (read_file(files.APT_PIN) or "")
        filled["source"] = "distro" if has_pin or versionlock.holds_rocm() else None
    return filled


def refuse_lost_login(options: Mapping[str, Any], target: Target) -> None:
    """The host's copy may be the only one, and the mirror's address goes with it."""
    has_login = read_file(files.APT_LOGIN) or "\npassword=" in (read_file(files.DNF_SOURCES) or "")
    if has_login and target.repositories and is_unset(options.get("mirror")):
        raise GpuError(
            "rocm_mirror is unset, but this host has the login of a mirror. Set it again, or set "
            "it to false to use AMD's servers."
        )
