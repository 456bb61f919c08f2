"""Who can open the GPU's device nodes: everyone on a Kubernetes node, listed users elsewhere."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from collections.abc import Sequence
from glob import glob
from typing import Any

from ._commands import attempt
from ._errors import GpuError
from ._files import ManagedFile, has_drifted, read_file
from ._packages import check_package_names, installed_packages, missing_packages

# Puppet's, byte for byte, so that taking over one of its hosts changes nothing.
RULES = {
    "/etc/udev/rules.d/70-kfd.rules": 'SUBSYSTEM=="kfd", KERNEL=="kfd", MODE="0666"',
    "/etc/udev/rules.d/70-render.rules": 'SUBSYSTEM=="drm", KERNEL=="renderD*", MODE="0666"',
}
_GROUPS = ("render", "video")
_OPEN = 0o666


def rules_mode(value: object) -> str:
    for mode in ("0544", "0644"):
        # YAML reads an unquoted 0644 as the number 420.
        if str(value).strip().zfill(4) == mode or value == int(mode, 8):
            return mode
    raise GpuError(f"gpu_access_rules_mode is {value!r}. Set it to '0544' or '0644'.")


def device_nodes() -> dict[str, os.stat_result]:
    paths = sorted(glob("/dev/kfd") + glob("/dev/dri/renderD*"))
    return {path: os.stat(path) for path in paths}


def survey_rules(kubernetes: str, mode: str) -> tuple[dict[str, Any], list[str]]:
    modes = {path: stat.S_IMODE(status.st_mode) for path, status in device_nodes().items()}
    files = [ManagedFile(path, rule, mode) for path, rule in RULES.items()]
    udev_runs = os.path.exists("/run/udev/control")
    write, remove, wrong, notes = [], [], [], []
    if kubernetes == "on":
        write = [file._asdict() for file in files if has_drifted(file)]
        wrong = [path for path, found in modes.items() if found != _OPEN]
        if not udev_runs:
            notes.append("udevd is not running, so the udev rules take effect when it starts.")
    elif kubernetes == "off":
        remove = [file.path for file in files if read_file(file.path) == file.content]
        wrong = [path for path, found in modes.items() if found == _OPEN]
        if foreign := [path for path in RULES if os.path.exists(path) and path not in remove]:
            notes.append(f"Left in place, as the content is not ours: {', '.join(foreign)}.")
        if wrong:
            why = "another udev rule opens them" if udev_runs else "udevd is not running"
            notes.append(f"Still open to every user, as {why}: {', '.join(wrong)}.")
    state = {"write": write, "remove": remove, "wrong_nodes": wrong, "udev_runs": udev_runs}
    return state, notes


def survey_users(users: Sequence[str]) -> dict[str, Any]:
    if not users:
        return {"missing_groups": [], "joins": []}
    known = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    # Whichever group really owns the nodes, unless that is root's.
    owners = [known.get(status.st_gid) for status in device_nodes().values() if status.st_gid]
    groups = list(dict.fromkeys((*_GROUPS, *filter(None, owners))))
    joins = []
    for user in users:
        try:
            primary = pwd.getpwnam(user).pw_gid
        except (KeyError, ValueError):
            raise GpuError(
                f"gpu_access_users lists {user!r}, who has no account here. Create it first."
            ) from None
        held = {known.get(gid) for gid in os.getgrouplist(user, primary)}
        joins += [{"user": user, "group": group} for group in groups if group not in held]
    return {"missing_groups": [g for g in groups if g not in known.values()], "joins": joins}


def survey_plugin(package: str, manager: str) -> str:
    """`installed`, `offered`, `not offered`, or `unknown` where no index was ever fetched."""
    check_package_names("gpu_access_device_plugin_package", [package])
    if not missing_packages([package], installed_packages(manager)):
        return "installed"
    if manager == "dnf":
        query = attempt("dnf", "--quiet", "--cacheonly", "repoquery", "--available", package)
        return "unknown" if query.rc else "offered" if query.stdout.strip() else "not offered"
    if not glob("/var/lib/apt/lists/*_Packages*"):
        return "unknown"
    rows = attempt("apt-cache", "madison", package).stdout.splitlines()
    offered = any(row.split()[0] == package and row.endswith("Packages") for row in rows)
    return "offered" if offered else "not offered"
