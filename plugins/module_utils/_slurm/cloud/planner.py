"""Plan the controller's part in starting and stopping machines."""

from __future__ import annotations

import json
import os
import pwd
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._base.errors import GpuError
from ..._base.plan import Change, Plan
from ..._base.values import words
from ..._storage.shares import Share, plain_path, read_shares
from ..._storage.system import unit_is
from ..._system.files import ManagedFile, has_drifted, read_file
from ..._system.packages import check_package_names
from ..._system.platform import supported_platform
from ..._system.program import read_interpreter
from .. import host, syntax
from ..pools import Pool, read_pools
from . import join, layout, machines
from .power import SETTINGS

OWN_HOME = Change("give slurm", machines.HOME)
RUN_TIMER = Change("enable and start", layout.TIMER)
COPY_KEY = Change("copy", "the munge key for new nodes")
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
    folder = plan.steps["folder"] = plain_path(options["folder"], "slurm_cloud_folder")
    with plan.refusing():
        _check_folder(folder, is_new=folder != earlier.get("folder"))
    if plan.refusals:
        return plan
    scripts = [_program(verb, options) for verb in _VERBS]
    files = [*layout.CONTROLLER_FILES, *_kit(folder, pools, options), *scripts]
    settings = {
        "cluster": syntax.field(options["slurm_conf"], "ClusterName"),
        "folder": folder,
        "nodes": {name: pool.environment for pool in pools for name in pool.names},
        "boot_script": layout.boot_script(folder, _shares(options), supported_platform().manager),
    }
    _plan_files(plan, [layout.json_file(SETTINGS, settings), *files])
    if earlier.get("folder", folder) != folder:
        _plan_removal(plan, earlier["folder"])
    tag = read_interpreter().cache_tag
    programs = (layout.POWER, layout.join_program(folder))
    changes = {
        **{Change("write", each.library): each.library_drift(tag) for each in programs},
        Change("make", f"{folder}/logs"): not os.path.isdir(f"{folder}/logs"),
        COPY_KEY: not _key_is_copied(f"{folder}/munge.key"),
        OWN_HOME: not _is_slurms(machines.HOME),
        RUN_TIMER: not (unit_is("enabled", layout.TIMER) and unit_is("active", layout.TIMER)),
    }
    plan.changes += [change for change, is_due in changes.items() if is_due]
    return plan


def _plan_end(plan: Plan, earlier: Mapping[str, Any]) -> Plan:
    """The timer outlasts the last partition until it has stopped every machine."""
    if running := machines.recorded():
        _plan_files(plan, [layout.json_file(SETTINGS, {**earlier, "nodes": {}})])
        plan.notice(
            f"{', '.join(running)} may still be running, and will now be stopped. Run again "
            "afterwards, to remove the programs that do so."
        )
        _plan_removal(plan, earlier["folder"])
        return plan
    ours = [file.path for file in layout.CONTROLLER_FILES]
    _plan_removal(plan, earlier["folder"], *ours, layout.POWER.library, machines.SETUP)
    plan.steps["stop_timer"] = True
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
        layout.join_program(folder).launcher(),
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


def _plan_files(plan: Plan, files: Sequence[ManagedFile]) -> None:
    drifted = [file for file in files if has_drifted(file)]
    plan.changes += [Change("write", file.path) for file in drifted]
    plan.steps["write"] = [file._asdict() for file in drifted]


def _plan_removal(plan: Plan, folder: str, *others: str) -> None:
    """Of the shared folder, only what the role put there."""
    paths = (*(f"{folder}/{name}" for name in _KIT), *others)
    plan.steps["remove"] = list(filter(os.path.lexists, paths))
    plan.changes += [Change("remove", path) for path in plan.steps["remove"]]


def _key_is_copied(path: str) -> bool:
    with suppress(FileNotFoundError):
        status = os.stat(path)
        is_private = not status.st_uid and not status.st_mode & 0o077
        return is_private and Path(path).read_bytes() == Path(host.MUNGE_KEY).read_bytes()
    return False


def _is_slurms(path: str) -> bool:
    with suppress(FileNotFoundError, KeyError):
        return os.stat(path).st_uid == pwd.getpwnam("slurm").pw_uid
    return False
