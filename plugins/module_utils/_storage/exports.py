"""The server's side: each folder is exported to the cluster's addresses, and to no others."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system import systemd
from .._system.commands import has, run
from .._system.deployment import Deployment
from .._system.files import make_folder, read_file
from . import system
from .shares import Share

_SERVICE = "nfs-server"
_PACKAGES = {"apt": "nfs-kernel-server", "dnf": "nfs-utils"}
# The Spack builder and the playbook's probe write as root.
_OPTIONS = "rw,sync,no_subtree_check,no_root_squash"


class Clients(NamedTuple):
    addresses: Mapping[str, Mapping[str, str]]  # of the hosts that answered, by host and share
    members: Sequence[str] | None  # all hosts of the cluster; None under --limit
    networks: Sequence[str] | None  # Unset, those that have access keep it.


def plan_exports(shares: Sequence[Share], clients: Clients) -> Plan:
    plan = Plan()
    wanted = [share for share in shares if share.is_wanted]
    gone = [_file(share) for share in shares if not share.is_wanted]
    if wanted:
        with plan.refusing():
            system.plan_package(plan, "nfsd", _PACKAGES)
    for share in wanted:
        with plan.refusing():
            _plan_export(plan, share, clients)
    plan.changes += Deployment(obsolete=list(filter(system.is_ours, gone)), after=_export).changes()
    plan.changes += systemd.serving(_SERVICE) if wanted else []
    return plan


def _export() -> None:
    if has("exportfs") and systemd.is_active(_SERVICE):  # Otherwise its start does this.
        run("exportfs", "-ra")


def admitted(share: Share, clients: Clients, current: str) -> dict[str, str]:
    """Addresses by host. A host that did not answer keeps its own, or its jobs would fail."""
    kept = {
        host: address
        for address, host in re.findall(r"^\S+ ([^\s(]+)\(\S*\) # (.+)$", current, re.M)
        if clients.members is None or host in clients.members
    }
    fresh = {host: own[share.path] for host, own in clients.addresses.items() if share.path in own}
    return dict(sorted({**kept, **fresh}.items()))


def _plan_export(plan: Plan, share: Share, clients: Clients) -> None:
    path, mount = share.path, system.mounted_at(share.path)
    if mount and mount.type.startswith("nfs"):
        raise GpuError(
            f"{path} is mounted from {mount.source}, so this host cannot export it. Unmount it, "
            "or give that server and its export in place of exported_by."
        )
    if os.path.realpath(path) != path or os.path.isfile(path):
        raise GpuError(f"{path} is a file or lies behind a link. Share the folder's real path.")
    if not os.path.isdir(path):
        plan.changes.append(Change("make", path, do=partial(make_folder, path)))
    current, networks = read_file(_file(share)) or "", clients.networks
    hosts = admitted(share, clients, current)
    if networks is None:
        networks = re.findall(r"^/\S* ([^\s(]+)\(\S*\)$", current, re.M)
    # exportfs fails on an address that is given twice, as for two hosts behind one gateway.
    notes = {address: f" # {host}" for host, address in hosts.items()}
    notes = {**{network.removesuffix("/32"): "" for network in networks}, **notes}
    text = "".join(f"{path} {client}({_OPTIONS}){note}\n" for client, note in notes.items())
    table = read_file("/var/lib/nfs/etab") or ""
    live = set(re.findall(rf"^{re.escape(path)}\t([^(]+)\(", table, re.M))
    if changes := Deployment(files=[system.own_file(_file(share), text)], after=_export).changes():
        plan.changes += changes
        return
    if set(notes) - live:
        plan.changes.append(Change("export", path, do=_export))
    if others := sorted(live - set(notes)):
        plan.notice(
            f"{path} is also exported to {', '.join(others)}, and not by this role. Take that out "
            "of /etc/exports, and run `exportfs -ra`."
        )


def _file(share: Share) -> str:
    return f"/etc/exports.d/gpufleet-{share.unit_name()}.exports"
