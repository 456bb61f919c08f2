"""Plan the controller's part in starting and stopping machines."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..._base.errors import GpuError
from ..._base.plan import Change, Plan
from ..._base.values import words
from ..._storage.shares import Share, plain_path, read_shares
from ..._system.deployment import Deployment
from ..._system.files import ManagedFile, make_folder, read_file, replace_file
from ..._system.packages import check_package_names
from ..._system.platform import supported_platform
from .. import host, syntax
from ..planner import given_to_slurm
from ..pools import Pool, read_pools
from . import join, layout, machines
from .power import SETTINGS

_VERBS = ("start", "stop")
_KIT = ("munge.key", "join", "lib", "logs", "node.json", "slurm.conf", "spack.sh")


def check_settings(options: Mapping[str, Any]) -> Plan:
    """The refusals that need no look at the shared folder."""
    plan = Plan()
    if read_pools(options["partitions"]):
        with plan.refusing():
            plain_path(options["folder"], "slurm_cloud_folder")
        for verb in _VERBS:
            with plan.refusing():
                _program(verb, options)
        with plan.refusing():
            _check_exports(_shares(options), options["networks"])
        with plan.refusing():
            check_package_names("slurm_cloud_packages", words(options["packages"]))
    return plan


def plan_cloud(options: Mapping[str, Any]) -> Plan:
    plan = check_settings(options)
    earlier = json.loads(read_file(SETTINGS) or "{}")
    if not (pools := read_pools(options["partitions"])):
        return _plan_end(plan, earlier) if earlier else plan
    plan.remedy = "Check that the file server does not squash root."
    folder = plain_path(options["folder"], "slurm_cloud_folder")
    with plan.refusing():
        _check_folder(folder, is_new=folder != earlier.get("folder"))
    if plan.refusals:
        return plan
    scripts = [_program(verb, options) for verb in _VERBS]
    settings = {
        "cluster": syntax.field(options["slurm_conf"], "ClusterName"),
        "folder": folder,
        "nodes": {name: pool.environment for pool in pools for name in pool.names},
        "boot_script": layout.boot_script(folder, _shares(options), supported_platform().manager),
    }
    # First the settings, which say that the folder is ours should the run be cut short.
    moved = _kit_paths(earlier["folder"]) if earlier.get("folder", folder) != folder else []
    plan.changes += Deployment(
        files=[layout.json_file(SETTINGS, settings)], obsolete=moved
    ).changes()
    if not os.path.isdir(logs := f"{folder}/logs"):
        plan.changes.append(Change("make", logs, do=partial(_make_private_folder, logs)))
    if not _key_is_copied(key := f"{folder}/munge.key"):
        plan.changes.append(
            Change("copy", "the munge key for new nodes", do=partial(_copy_key, key))
        )
    plan.changes += given_to_slurm(machines.HOME, 0o700)
    plan.changes += Deployment(
        programs=[layout.POWER, layout.join_program(folder)],
        files=[*layout.CONTROLLER_FILES, *_kit(folder, pools, options), *scripts],
        units=[layout.TIMER],
        enabled=layout.TIMER,
        keeps_running=True,
    ).changes()
    return plan


def _plan_end(plan: Plan, earlier: Mapping[str, Any]) -> Plan:
    """The timer outlasts the last partition until it has stopped every machine."""
    kit = _kit_paths(earlier["folder"])
    if running := machines.recorded():
        settings = layout.json_file(SETTINGS, {**earlier, "nodes": {}})
        plan.changes += Deployment(files=[settings], obsolete=kit).changes()
        plan.notice(
            f"{', '.join(running)} may still be running, and will now be stopped. Run again "
            "afterwards, to remove the programs that do so."
        )
        return plan
    ours = [
        *(file.path for file in layout.CONTROLLER_FILES),
        layout.POWER.path,
        layout.POWER.library,
    ]
    plan.changes += Deployment(
        obsolete=[*kit, *ours, machines.SETUP], units=[layout.TIMER]
    ).changes()
    return plan


def _kit(folder: str, pools: Sequence[Pool], options: Mapping[str, Any]) -> list[ManagedFile]:
    node = {
        "shapes": {
            pool.prefix: {"cpus": pool.cpus, "memory_mib": pool.memory_mib, "gres": pool.gres}
            for pool in pools
        },
        "shares": options["shares"],
        "packages": words(options["packages"]),
        "setup": (options["setup"] or "").replace("\r\n", "\n"),
        "detection": options["detection"],
        "member": {key: options[key] for key in ("cgroups", "cgroup_settings")},
    }
    profile = read_file(join.SPACK_PROFILE)
    return [
        layout.json_file(f"{folder}/node.json", node, "0600"),
        ManagedFile(f"{folder}/slurm.conf", options["slurm_conf"]),
        *([ManagedFile(f"{folder}/spack.sh", profile)] if profile else []),
    ]


def _shares(options: Mapping[str, Any]) -> list[Share]:
    return [share for share in read_shares(options["shares"]) if share.is_wanted]


def _program(verb: str, options: Mapping[str, Any]) -> ManagedFile:
    text = options[f"{verb}_program"] or ""
    if not text.startswith("#!"):
        raise GpuError(
            f"A partition has cloud, so slurm_cloud_{verb}_program must name a script that begins "
            "with #!, on the machine that runs Ansible: by its full path, or from the inventory's "
            "folder."
        )
    return ManagedFile(f"{machines.SETUP}/{verb}", text.replace("\r\n", "\n"), "0755")


def _check_folder(folder: str, *, is_new: bool) -> None:
    """New nodes run what is in it as root. One that is in use may be another cluster's."""
    path = Path(folder)
    if is_new and path.exists() and any(path.iterdir()):
        raise GpuError(
            f"slurm_cloud_folder is {folder}, which holds files. Give this cluster a folder of its "
            "own, or empty this one."
        )
    for each in filter(Path.exists, (path, *path.parents)):
        status = each.stat()
        if status.st_uid or status.st_mode & 0o022:
            raise GpuError(
                f"Others than root can write in {each}, so they could take over new nodes through "
                f"{folder}. Set slurm_cloud_folder to a shared place that only root can change."
            )


def _check_exports(shares: Sequence[Share], networks: object) -> None:
    if (own := [share.path for share in shares if share.exported_by]) and not words(networks):
        raise GpuError(
            f"New nodes could not mount {', '.join(own)}, as their addresses are not known "
            "beforehand. Give their network in shared_storage_networks."
        )


def _kit_paths(folder: str) -> list[str]:
    """Of the shared folder, only what the role put there."""
    return [f"{folder}/{name}" for name in _KIT]


def _make_private_folder(path: str) -> None:
    make_folder(os.path.dirname(path))
    os.mkdir(path, 0o700)


def _copy_key(path: str) -> None:
    replace_file(path, Path(host.MUNGE_KEY).read_bytes(), 0o600)


def _key_is_copied(path: str) -> bool:
    with suppress(FileNotFoundError):
        status = os.stat(path)
        is_private = not status.st_uid and not status.st_mode & 0o077
        return is_private and Path(path).read_bytes() == Path(host.MUNGE_KEY).read_bytes()
    return False
