"""Who can reach the GPUs: everyone on a Kubernetes node, listed users elsewhere, and containers."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from collections.abc import Mapping
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import is_unset, switch
from .._maintenance import guard
from .._system.files import ManagedFile, has_drifted, read_file
from .._system.installer import host_packages
from .._system.packages import missing_packages, relation_names
from .._system.platform import supported_platform
from . import cdi_setup, plugin, udev

_RULES_MODES = ("0544", "0644")  # the default first
_GROUPS = ("render", "video")

_Nodes = Mapping[str, os.stat_result]


def plan_access(options: Mapping[str, Any]) -> Plan:
    nodes = udev.device_nodes()
    plan = Plan(state={"device_access": udev.device_access(nodes.values()), "cdi": None})
    kubernetes, mode, package = "unset", _RULES_MODES[0], None
    with plan.refusing():
        kubernetes = switch(options.get("is_kubernetes_node"), "is_kubernetes_node")
    with plan.refusing():
        mode = _rules_mode(options.get("rules_mode"))
    with plan.refusing():
        package = plugin.package_name(options.get("device_plugin_package"))
    with plan.refusing():
        if kubernetes == "on":
            _open_nodes(plan, nodes, mode)
            _add_plugin(plan, package, has_cluster=bool(options.get("has_cluster")))
        elif kubernetes == "off":
            _close_nodes(plan, nodes)
            _remove_plugin(plan, package)
    with plan.refusing():
        if kubernetes != "on" and (users := _user_names(options.get("users"))):
            _join_groups(plan, nodes, users)
    with plan.refusing():
        cdi = switch(options.get("cdi"), "gpu_access_cdi")
        if cdi == "on":
            cdi_setup.keep(plan, os.path.normpath(options.get("sysroot") or "/"))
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
    files = (ManagedFile(path, rule, mode) for path, rule in udev.RULES.items())
    plan.steps["write"] = [file._asdict() for file in files if has_drifted(file)]
    plan.changes += [Change("write", file["path"]) for file in plan.steps["write"]]
    if udev.is_running():
        plan.changes += [Change("open", path) for path in nodes if not _is_open(nodes[path])]
        plan.steps["replay"] = bool(plan.changes)
    else:
        plan.notice("udevd is not running, so the udev rules take effect when it starts.")


def _close_nodes(plan: Plan, nodes: _Nodes) -> None:
    ours = [path for path, rule in udev.RULES.items() if read_file(path) == rule]
    plan.steps["remove"] = ours
    plan.changes += [Change("remove", path) for path in ours]
    if foreign := [path for path in udev.RULES if os.path.exists(path) and path not in ours]:
        plan.notice(f"Left in place, as the content is not ours: {', '.join(foreign)}.")
    still_open: dict[str, list[str]] = {}
    for path in (path for path in nodes if _is_open(nodes[path])):
        if rule := udev.opening_rule(path, ignored=ours):
            still_open.setdefault(f"the udev rule {rule} opens them", []).append(path)
        elif udev.is_running():
            plan.changes.append(Change("close", path, disruptive=True))
        else:
            still_open.setdefault("udevd is not running", []).append(path)
    for why, paths in still_open.items():
        plan.notice(f"Still open to every user, as {why}: {', '.join(paths)}.")
    plan.steps["replay"] = udev.is_running() and bool(plan.changes)


def _add_plugin(plan: Plan, package: str | None, *, has_cluster: bool) -> None:
    if package:
        manager = supported_platform().manager
        if not missing_packages([package], host_packages()):
            return
        offered = plugin.is_offered(package, manager)
        if offered:
            plan.steps["install"] = [package]
            plan.changes.append(Change("install", package))
            return
        # A new node is when its repositories were last changed; a converged one is not asked again.
        # This is no change: where no repository answers, it would be drift that no run clears.
        plan.steps["refresh_index"] = offered is None or bool(plan.steps["write"])
    if not has_cluster:
        cause = f"the host's package index lacks {package}" if package else "no package is named"
        plan.notice(
            f"No device plugin: {cause}. Set gpu_kubernetes_kubeconfig to run it as a DaemonSet."
        )


def _remove_plugin(plan: Plan, package: str | None) -> None:
    installed = host_packages() if package else []
    if package and any(found.name == package for found in installed):
        # An rpm can require its own name.
        dependents = {p.name for p in installed if package in relation_names(p.requires)}
        if dependents := dependents - {package}:
            raise GpuError(
                f"is_kubernetes_node is false, but {', '.join(sorted(dependents))} would go with "
                f"{package}. Remove that first, or set gpu_access_device_plugin_package to ''."
            )
        plan.steps["uninstall"] = [package]
        plan.changes.append(Change("remove", package, disruptive=True))


def _join_groups(plan: Plan, nodes: _Nodes, users: list[str]) -> None:
    known = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    # Whichever group really owns the nodes, unless that is root's.
    owners = [known.get(node.st_gid) for node in nodes.values() if node.st_gid]
    groups = list(dict.fromkeys((*_GROUPS, *filter(None, owners))))
    plan.steps["groups"] = [group for group in groups if group not in known.values()]
    plan.changes += [Change("create", f"the group {group}") for group in plan.steps["groups"]]
    joins = plan.steps["joins"] = []
    for user in users:
        with plan.refusing():
            held = {known.get(gid) for gid in os.getgrouplist(user, _primary_group(user))}
            joins += [[user, group] for group in groups if group not in held]
    plan.changes += [Change("add", f"{user} to {group}") for user, group in joins]


def _primary_group(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_gid
    except (KeyError, ValueError):
        raise GpuError(
            f"gpu_access_users lists {user!r}, who has no account here. Create it first."
        ) from None
