"""The client's side: a mount unit for each share, for which slurmd waits."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system import systemd
from .._system.commands import attempt
from .._system.deployment import Deployment
from .._system.files import has_drifted, read_file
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


def plan_unmounts(shares: Sequence[Share]) -> Plan:
    plan = Plan()
    for share in shares:
        unit, drop_in = _paths(share)
        if system.is_ours(unit) and system.mounted_at(share.path):
            unmount = partial(_unmount, share)
            plan.changes.append(Change("unmount", share.path, disruptive=True, do=unmount))
        if ours := list(filter(system.is_ours, (drop_in, unit))):
            disable = partial(systemd.disable, os.path.basename(unit)) if unit in ours else None
            plan.changes += Deployment(
                obsolete=ours, before=disable, after=systemd.reload
            ).changes()
    return plan


def _unmount(share: Share) -> None:
    """Not through systemd, which would first stop slurmd. A folder in use stays as it is."""
    unmounted = attempt("umount", "--no-canonicalize", share.path, timeout=_PATIENCE)
    if unmounted.rc:
        raise GpuError(
            f"Cannot unmount {share.path}: {unmounted.tail.rstrip('.')}. Let the jobs and "
            "logins that use it end, then run again."
        )


def _plan_mount(plan: Plan, share: Share) -> None:
    path, mount = share.path, system.mounted_at(share.path)
    if mount and mount.source.rstrip("/").lower() != share.source.rstrip("/").lower():
        raise GpuError(
            f"{path} is mounted from {mount.source}, not {share.source}. Unmount it once no job "
            "uses it, then run again."
        )
    if re.search(rf"^\s*[^#\s]+\s+{re.escape(path)}/?\s", read_file("/etc/fstab") or "", re.M):
        raise GpuError(f"/etc/fstab also mounts {path}. Remove that line to let the role do it.")
    unit_path, drop_in = _paths(share)
    text = _UNIT.format(path=path, source=share.source, options=",".join(share.options))
    unit, name = system.own_file(unit_path, text), os.path.basename(unit_path)
    deployment = Deployment(
        files=[unit],
        before=None if mount else partial(server.check_answers, share),
        after=partial(_start, share, unit_path, is_new=not os.path.exists(unit_path)),
    )
    if not mount:
        check_hides_nothing(share)
        plan.changes.append(deployment.change("mount", f"{share.source} on {path}"))
    plan.changes += deployment.changes()
    if mount and has_drifted(unit):
        plan.parting.append(f"{path} stays mounted as it is. Its options hold from the next boot.")
    if not systemd.is_enabled(name):
        plan.changes.append(Change("enable", name, do=partial(systemd.enable, name)))
    # Last, so that slurmd never depends on a mount that has not worked.
    needed = system.own_file(drop_in, f"[Unit]\nRequiresMountsFor={path}\n")
    plan.changes += Deployment(files=[needed]).changes()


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


def _start(share: Share, unit: str, *, is_new: bool) -> None:
    name = os.path.basename(unit)
    if not (started := systemd.try_to("start", name, timeout=_PATIENCE)).rc:
        return
    cause = (re.findall(r"^mount\.nfs.*", systemd.log(name), re.M) or [started.tail])[-1]
    if is_new:
        Deployment(obsolete=[unit], units=[name]).apply()
    raise GpuError(
        f"Cannot mount {share.source} on {share.path}: {cause}. Check that the server exports it "
        f"to {server.own_address(share)}. A server that the role sets up must be in the run."
    )


def _paths(share: Share) -> tuple[str, str]:
    name = share.unit_name()
    return (
        f"{systemd.UNITS}/{name}.mount",
        f"{systemd.UNITS}/slurmd.service.d/gpufleet-mount-{name}.conf",
    )
