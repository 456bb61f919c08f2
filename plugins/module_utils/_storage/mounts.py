"""The client's side: a mount unit for each share, for which slurmd waits."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system.commands import attempt, run
from .._system.files import UNITS, ManagedFile, read_file, write_file
from . import server, system
from .shares import Share

PACKAGES = {"apt": "nfs-common", "dnf": "nfs-utils"}

_PATIENCE = 60
_UNIT = """\
[Unit]
Description=Shared folder {path}

[Mount]
What={source}
Where={path}
Type=nfs
# After a power cut the server may be the last to boot. Logins do not wait for it.
Options=nofail,retry=15,{options}
TimeoutSec=15min

[Install]
WantedBy=remote-fs.target
"""


def plan_mounts(shares: Sequence[Share]) -> Plan:
    plan = Plan(state={"addresses": {}})
    if shares:
        with plan.refusing():
            system.plan_package(plan, "nfs", PACKAGES)
    for share in shares:
        with plan.refusing():
            plan.state["addresses"][share.path] = server.own_address(share)
            if not share.exported_by:  # Our own server is started before anything is mounted.
                server.check_answers(share)
        with plan.refusing():
            _plan_mount(plan, share)
    return plan


def apply_mounts(shares: Sequence[Share], plan: Plan) -> None:
    system.install_package(plan)
    files = {file["path"]: ManagedFile(**file) for file in plan.steps.get("write", ())}
    for share in shares:
        unit, drop_in = _paths(share)
        is_new = not os.path.exists(unit)
        if not system.mounted_at(share.path):
            server.check_answers(share)
        if unit in files:
            write_file(files[unit])
        run("systemctl", "daemon-reload")
        _start(share, unit, is_new)
        run("systemctl", "enable", "--no-reload", os.path.basename(unit))
        # Last, so that slurmd never depends on a mount that has not worked.
        if drop_in in files:
            write_file(files[drop_in])
    run("systemctl", "daemon-reload")


def plan_unmounts(shares: Sequence[Share]) -> Plan:
    plan = Plan()
    for share in shares:
        unit, drop_in = _paths(share)
        system.plan_removal(plan, drop_in)
        if system.plan_removal(plan, unit) and system.mounted_at(share.path):
            plan.changes.append(Change("unmount", share.path, disruptive=True))
    return plan


def apply_unmounts(shares: Sequence[Share]) -> None:
    for share in shares:
        unit, drop_in = _paths(share)
        # Not through systemd, which would first stop slurmd. A folder in use stays as it is.
        if system.is_ours(unit) and system.mounted_at(share.path):
            unmounted = attempt("umount", "--no-canonicalize", share.path, timeout=_PATIENCE)
            if unmounted.rc:
                raise GpuError(
                    f"Cannot unmount {share.path}: {unmounted.tail.rstrip('.')}. Let the jobs and "
                    "logins that use it end, then run again."
                )
        if system.is_ours(unit):
            run("systemctl", "disable", "--no-reload", os.path.basename(unit))
        for path in filter(system.is_ours, (drop_in, unit)):
            os.unlink(path)
    run("systemctl", "daemon-reload")


def _plan_mount(plan: Plan, share: Share) -> None:
    path, mount = share.path, system.mounted_at(share.path)
    if mount and mount.source.rstrip("/").lower() != share.source.rstrip("/").lower():
        raise GpuError(
            f"{path} is mounted from {mount.source}, not {share.source}. Unmount it once no job "
            "uses it, then run again."
        )
    if re.search(rf"^\s*[^#\s]+\s+{re.escape(path)}/?\s", read_file("/etc/fstab") or "", re.M):
        raise GpuError(f"/etc/fstab also mounts {path}. Remove that line to let the role do it.")
    if not mount:
        check_hides_nothing(share)
        plan.changes.append(Change("mount", f"{share.source} on {path}"))
    unit, drop_in = _paths(share)
    text = _UNIT.format(path=path, source=share.source, options=",".join(share.options))
    if system.plan_file(plan, unit, text) and mount:
        plan.notice(f"{path} stays mounted as it is. Its options hold from the next boot.")
    system.plan_file(plan, drop_in, f"[Unit]\nRequiresMountsFor={path}\n")
    if not system.unit_is("enabled", os.path.basename(unit)):
        plan.changes.append(Change("enable", os.path.basename(unit)))


def check_hides_nothing(share: Share) -> None:
    path = share.path
    if os.path.realpath(path) != path or os.path.isfile(path):
        raise GpuError(f"{path} is a file or lies behind a link. Mount at a folder's real path.")
    if not share.hide_files and os.path.isdir(path) and (names := sorted(os.listdir(path))):
        raise GpuError(
            f"Mounting {path} would hide what it holds: {', '.join(names[:5])}"
            f"{' and more' * (len(names) > 5)}. Move that to the server, SSH keys included, and "
            "empty the folder. Or set the share's hide_files."
        )


def _start(share: Share, unit: str, is_new: bool) -> None:
    name = os.path.basename(unit)
    if not (started := attempt("systemctl", "start", name, timeout=_PATIENCE)).rc:
        return
    attempt("journalctl", "--sync")
    log = attempt("journalctl", "--lines=10", "--output=cat", "--unit", name).stdout
    cause = (re.findall(r"^mount\.nfs.*", log, re.M) or [started.tail])[-1]
    if is_new:
        for verb in ("stop", "reset-failed"):
            attempt("systemctl", verb, name, timeout=_PATIENCE)
        os.unlink(unit)
        run("systemctl", "daemon-reload")
    raise GpuError(
        f"Cannot mount {share.source} on {share.path}: {cause}. Check that the server exports it "
        f"to {server.own_address(share)}. A server that the role sets up must be in the run."
    )


def _paths(share: Share) -> tuple[str, str]:
    name = share.unit_name()
    return f"{UNITS}/{name}.mount", f"{UNITS}/slurmd.service.d/gpufleet-mount-{name}.conf"
