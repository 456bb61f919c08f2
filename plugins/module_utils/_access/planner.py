"""Who can reach the GPUs: everyone on a Kubernetes node, listed users elsewhere, and containers."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from collections.abc import Mapping
from functools import partial
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_unset, switch
from .._maintenance import guard
from .._system import installer
from .._system.commands import run
from .._system.deployment import Deployment
from .._system.files import ManagedFile, read_file
from .._system.packages import relation_names
from .._system.platform import supported_platform
from . import cdi_setup, plugin, udev

_RULES_MODES = ("0544", "0644")  # the default first
_GROUPS = ("render", "video")

_Nodes = Mapping[str, os.stat_result]


def plan_access(options: Mapping[str, Any], sysroot: str = "/") -> Plan:
    nodes = udev.device_nodes()
    plan = Plan(state={"device_access": udev.device_access(nodes.values()), "cdi": None})
    plan.remedy = (
        "Check whether another tool manages it, or a cache such as nscd's is stale. "
        "For a device node, `udevadm test` shows the rule that sets its mode."
    )
    kubernetes, mode, package = "unset", _RULES_MODES[0], None
    with plan.refusing():
        kubernetes = switch(options.get("is_kubernetes_node"), "is_kubernetes_node")
    with plan.refusing():
        mode = _rules_mode(options.get("rules_mode"))
    with plan.refusing():
        package = plugin.package_name(options.get("device_plugin_package", plugin.DEFAULT_PACKAGE))
    with plan.refusing():
        if kubernetes == "on":
            _open_nodes(plan, nodes, mode)
            _add_plugin(
                plan, package, has_cluster=not is_unset(options.get("gpu_kubernetes_kubeconfig"))
            )
        elif kubernetes == "off":
            _remove_plugin(plan, package)  # while it can still reach its GPUs
            _close_nodes(plan, nodes)
    with plan.refusing():
        if kubernetes != "on" and (users := _user_names(options.get("users"))):
            _join_groups(plan, nodes, users)
    with plan.refusing():
        cdi = switch(options.get("cdi"), "gpu_access_cdi")
        if cdi == "on":
            cdi_setup.keep(plan, os.path.normpath(sysroot))
        elif cdi == "off":
            cdi_setup.drop(plan)
    guard.note_if_busy(plan)
    return plan


def _rules_mode(value: object) -> str:
    for mode in _RULES_MODES:
        # YAML reads an unquoted 0644 as the number 420.
        if is_unset(value) or str(value).strip().zfill(4) == mode or value == int(mode, 8):
            return mode
    raise GpuError(f"gpu_access_rules_mode is {value!r}. Set it to '0544' or '0644'.")


def _user_names(value: object) -> list[str]:
    if isinstance(value, Mapping):
        raise GpuError(f"gpu_access_users is {value!r}. Give a list of account names.")
    items = value if isinstance(value, list) else [] if not value or is_unset(value) else [value]
    names = (name.strip() for item in items for name in str(item).split(","))
    return list(dict.fromkeys(filter(None, names)))


def _is_open(node: os.stat_result) -> bool:
    return stat.S_IMODE(node.st_mode) == udev.OPEN


def _open_nodes(plan: Plan, nodes: _Nodes, mode: str) -> None:
    files = [ManagedFile(path, rule, mode) for path, rule in udev.RULES.items()]
    rules = Deployment(files=files, after=_replay_and_check)
    plan.changes += rules.changes()
    if udev.is_running():
        plan.changes += [rules.change("open", path) for path in nodes if not _is_open(nodes[path])]
    else:
        plan.notice("udevd is not running, so the udev rules take effect when it starts.")


def _replay_and_check() -> None:
    udev.replay()
    shut = [path for path, node in udev.device_nodes().items() if not _is_open(node)]
    if shut and udev.is_running():
        raise GpuError(
            f"The rules are in place, but {', '.join(shut)} did not get mode 0666. "
            "A later udev rule overrides them; `udevadm test` on the device shows which."
        )


def _close_nodes(plan: Plan, nodes: _Nodes) -> None:
    ours = [path for path, rule in udev.RULES.items() if read_file(path) == rule]
    rules = Deployment(obsolete=ours, after=udev.replay)
    plan.changes += rules.changes()
    if foreign := [path for path in udev.RULES if os.path.exists(path) and path not in ours]:
        plan.notice(f"Left in place, as the content is not ours: {', '.join(foreign)}.")
    still_open: dict[str, list[str]] = {}
    for path in (path for path in nodes if _is_open(nodes[path])):
        if rule := udev.opening_rule(path, ignored=ours):
            still_open.setdefault(f"the udev rule {rule} opens them", []).append(path)
        elif udev.is_running():
            plan.changes.append(Change("close", path, disruptive=True, do=rules.apply))
        else:
            still_open.setdefault("udevd is not running", []).append(path)
    for why, paths in still_open.items():
        plan.notice(f"Still open to every user, as {why}: {', '.join(paths)}.")


def _add_plugin(plan: Plan, package: str | None, *, has_cluster: bool) -> None:
    if package:
        manager = supported_platform().manager
        if not (changes := installer.installing([package])):
            return
        if offered := plugin.is_offered(package, manager):
            plan.changes += changes
            return
        # A new node is when its repositories were last changed; a converged one is not asked again.
        # This is no change: where no repository answers, it would be drift that no run clears.
        if offered is None or any(change.action == "write" for change in plan.changes):
            plan.fetch = installer.refresh_index
    if not has_cluster:
        cause = f"the host's package index lacks {package}" if package else "no package is named"
        plan.notice(
            f"No device plugin: {cause}. Set gpu_kubernetes_kubeconfig to run it as a DaemonSet."
        )


def _remove_plugin(plan: Plan, package: str | None) -> None:
    installed = installer.host_packages() if package else []
    if package and any(found.name == package for found in installed):
        # An rpm can require its own name.
        dependents = {p.name for p in installed if package in relation_names(p.requires)}
        if dependents := dependents - {package}:
            raise GpuError(
                f"is_kubernetes_node is false, but {', '.join(sorted(dependents))} would go with "
                f"{package}. Remove that first, or set gpu_access_device_plugin_package to ''."
            )
        do = partial(installer.remove, [package])
        plan.changes.append(Change("remove", package, disruptive=True, do=do))


def _join_groups(plan: Plan, nodes: _Nodes, users: list[str]) -> None:
    known = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    # Whichever group really owns the nodes, unless that is root's.
    owners = [known.get(node.st_gid) for node in nodes.values() if node.st_gid]
    groups = list(dict.fromkeys((*_GROUPS, *filter(None, owners))))
    for group in (group for group in groups if group not in known.values()):
        create = partial(run, "groupadd", "--system", group)
        plan.changes.append(Change("create", f"the group {group}", do=create))
    joins = []
    for user in users:
        with plan.refusing():
            held = {known.get(gid) for gid in os.getgrouplist(user, _primary_group(user))}
            joins += [(user, group) for group in groups if group not in held]
    # Unlike usermod, gpasswd also takes accounts from LDAP.
    plan.changes += [
        Change("add", f"{user} to {group}", do=partial(run, "gpasswd", "--add", user, group))
        for user, group in joins
    ]
    if joins:
        plan.parting.append(f"Must log in again to use the GPU: {', '.join(dict(joins))}.")


def _primary_group(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_gid
    except (KeyError, ValueError):
        raise GpuError(
            f"gpu_access_users lists {user!r}, who has no account here. Create it first."
        ) from None
