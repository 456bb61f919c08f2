"""All that rocm_release does: plan, refuse, change, and plan again."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ansible.module_utils.common.respawn import has_respawned, respawn_module

from .._base.errors import GpuError, RefusedError
from .._base.plan import Plan
from .._maintenance import guard
from .._maintenance.guard import UnclearedError
from .._system import installer
from .._system.commands import attempt
from .._system.platform import read_platform
from . import transaction
from .activation import links
from .catalog.target import Target
from .driver import amdgpu
from .driver.amdgpu import Gpus
from .packages.integrity import check_tools_start
from .plan import RocmPlan
from .plan_driver import REBOOT
from .planner import plan_rocm
from .sources import downloads
from .sources.files import FileChange, without_credentials
from .transaction import Outcome


def release(
    options: Mapping[str, Any], devices: Gpus, sysroot: str, *, check: bool
) -> dict[str, Any]:
    """The result of the module rocm_release."""
    if read_platform().manager == "dnf" and not find_spec("dnf"):
        if has_respawned():
            raise GpuError("/usr/bin/python3 cannot import dnf. Install python3-dnf.")
        respawn_module("/usr/bin/python3")
    with guard.changing():
        changed, outcome, plan = converge(options, devices, sysroot, check_mode=check)
    old, new = (sorted(f"{p.name} {p.version}" for p in ps) for ps in (outcome.old, outcome.new))
    packages = FileChange("packages", "\n".join([*old, ""]), "\n".join([*new, ""]))
    diff = [
        {
            "before_header": name,
            "after_header": name,
            "before": without_credentials(before),
            "after": without_credentials(after),
        }
        for name, before, after in (packages, *outcome.files)
    ]
    return {
        "changed": changed,
        "diff": diff,
        "removed": old,
        "installed": new,
        "download_bytes": outcome.download_size,
        "download": outcome.download,
        "plan": plan.as_dict(),
        "ansible_facts": {"rocm": {key: plan.state[key] for key in ("version", "reboot_required")}},
    }


def converge(
    options: Mapping[str, Any], devices: Gpus, sysroot: str, *, check_mode: bool
) -> tuple[bool, Outcome, Plan]:
    """Whether anything changed, what, and the plan afterwards. In check mode, the plan before."""
    plan = plan_rocm(options, devices, sysroot)
    plan.accepted()
    if not (target := plan.target):
        raise GpuError("rocm_version is unset. Name a release, or set rocm_state: absent.")
    pending = any(change != REBOOT for change in plan.changes)
    outcome = Outcome()
    if pending and os.geteuid():
        raise GpuError("Only root can change ROCm, or rehearse that. Run with become: true.")
    if options.get("download_only"):
        if plan.downloads and _install_tools(plan, check_mode):
            outcome = transaction.download(target, check_mode=check_mode)
        return bool(outcome.download_size), outcome, plan
    amdgpu.refuse_if_busy(target, plan.impact)
    if pending:
        outcome = _change(plan, target, sysroot, check_mode)
    if plan.refreshes_key and not (plan.moves or check_mode or os.geteuid()):
        refreshed = transaction.refresh_keys(target)
        outcome.files += refreshed.files
        outcome.notices += refreshed.notices
    changed = pending or bool(outcome.files)
    if changed and not check_mode:
        plan = plan_rocm(options, devices, sysroot)
        if left := [*(str(change) for change in plan.changes if change != REBOOT), *plan.refusals]:
            raise GpuError(
                f"ROCm is not as asked after the change. Still to do: {'; '.join(left)}. "
                "Look for a package hold, a pin or another tool that works against this role."
            )
    for notice in outcome.notices:
        plan.notice(notice)
    return changed, outcome, plan


def _install_tools(plan: RocmPlan, check_mode: bool) -> bool:
    """Whether the mirror can be reached now. Check mode installs no certificates."""
    tools = plan.tools
    if tools and not check_mode:
        installer.install(tools)
    return not (check_mode and "ca-certificates" in tools)


def _guard_switch(target: Target) -> None:
    """Again, as a download can take an hour. It is no refusal now, as packages have changed."""
    try:
        amdgpu.refuse_if_busy(target)
    except UnclearedError:
        raise
    except RefusedError as error:
        raise GpuError(
            f"The packages are in place, and the release is not active. {error}"
        ) from None


def _change(plan: RocmPlan, target: Target, sysroot: str, check_mode: bool) -> Outcome:
    if target.settings.state == "unmanaged":
        return transaction.hand_back(target, check_mode=check_mode)
    can_rehearse = _install_tools(plan, check_mode)
    lacked_module = amdgpu.lacks_module(amdgpu.running_kernel())
    outcome = Outcome(download_size=0 if can_rehearse else None)
    if plan.moves and can_rehearse:
        outcome = transaction.move(target, check_mode=check_mode)
        if links.switches(target):
            _guard_switch(target)
    outcome.files += links.activate(target, check_mode=check_mode)
    if check_mode:
        return outcome
    if lacked_module and outcome.new and not amdgpu.obstacles(sysroot, dkms=bool(target.driver)):
        attempt("modprobe", "amdgpu")  # as the next boot would
    if not target.settings.absent:
        # While the folder is there, the next run knows that this one did not finish.
        os.makedirs(downloads.FOLDER, exist_ok=True)
        check_tools_start(target)
    shutil.rmtree(downloads.FOLDER, ignore_errors=True)
    return outcome
