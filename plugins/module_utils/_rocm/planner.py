"""Compare the host with the pin, cheaply: no package index is loaded and no mirror is asked."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Finding, Plan
from .._hardware.count import counted_gpus
from .._maintenance import guard
from .._system.active_rocm import active_rocm
from .._system.commands import has
from .._system.installer import host_packages
from .._system.packages import Package, missing_packages
from .._system.platform import read_platform, supported_platform
from . import unset
from .activation import links, side_by_side
from .catalog.settings import Settings, SettingsError, parse_settings
from .catalog.target import Target, make_target
from .driver import amdgpu, kernel_packages
from .driver.amdgpu import Gpus
from .packages.installed import (
    DRIVER_PACKAGES,
    amd_release,
    installed_releases,
    is_off_pin,
    lacking,
    own_packages,
    seen_by,
    stale_packages,
    unasked_needs,
)
from .packages.integrity import read_packages
from .plan import RocmPlan
from .plan_driver import (
    REBOOT,
    describe_driver,
    describe_unserved,
    driver_changes,
    refuse_half_installed_driver,
)
from .plan_sources import adoption_changes, key_changes, source_changes
from .sources import downloads, versionlock
from .sources.adoption import Leftovers


def plan_rocm(options: Mapping[str, Any], devices: Gpus, sysroot: str) -> RocmPlan:
    platform, active, target = read_platform(), active_rocm("/"), None
    gpus = counted_gpus({"vendor": "amd", "devices": devices})
    plan = RocmPlan({"version": active, "versions": [], "wanted": None, "reboot_required": False})
    with plan.refusing():
        try:
            settings = parse_settings(unset.with_what_is_there(options), active)
        except SettingsError as error:
            for fault in error.faults:
                plan.refuse(fault)
        else:
            plan.state["wanted"] = str(settings.version) if settings.version else None
            target = plan.target = _target(settings, gpus)
    with plan.refusing():
        if target:
            installed = read_packages(target)
            _compare(plan, target, installed)
            with plan.refusing():
                unset.refuse_lost_login(options, target)
        else:
            installed = host_packages()
        _describe_releases(plan, target, installed)
        describe_driver(plan, target, platform, installed, gpus, sysroot)
    plan.may_reboot |= REBOOT in plan.changes
    if target and not target.settings.allow_busy_gpu:
        guard.note_if_busy(plan, amdgpu.BUSY_REMEDY)
    return plan


def _target(settings: Settings, gpus: Gpus) -> Target | None:
    if settings.state == "present" and not settings.version:
        return None
    platform, machine = supported_platform(), os.uname().machine
    if machine != "x86_64" and settings.version and not settings.distro:
        raise GpuError(f"AMD builds no ROCm for {machine}. Try rocm_source: distro.")
    return make_target(settings, platform, sorted({gpu["gfx_target"] or "all" for gpu in gpus}))


def _compare(plan: RocmPlan, target: Target, installed: list[Package]) -> None:
    others = Leftovers(target.platform.manager)
    if target.settings.state == "unmanaged":
        restore = [*others.keys_to_restore, *others.to_restore]
        plan.changes += source_changes(target, others) + [Change("restore", p) for p in restore]
        plan.moves = bool(plan.changes)
        return
    for warning in target.warnings:
        plan.notice(warning)
    with plan.refusing():
        links.refuse_obstacles(target, installed)
    if target.side_by_side:
        with plan.refusing():
            side_by_side.refuse_dependants(target, installed)
        plan.findings += side_by_side.linker_findings(target)
        describe_unserved(plan, target, installed)
    tools = _missing_tools(target, installed)
    drivers = driver_changes(plan, target, installed)
    packages = _package_changes(target, installed) + drivers
    removes_driver = (
        target.settings.absent
        and target.settings.dkms
        and any(p.name in DRIVER_PACKAGES for p in installed)
    )
    plan.may_reboot = target.settings.reboot and (bool(drivers) or removes_driver)
    if packages and not (target.settings.dkms or target.settings.absent):
        with plan.refusing():
            refuse_half_installed_driver(installed)
    sources = [
        *adoption_changes(plan, target, others, installed),
        *source_changes(target, others),
        *key_changes(plan, target),
    ]
    plan.tools, plan.moves = tools, bool(packages or sources)
    plan.downloads = bool(packages) and not target.settings.absent
    plan.changes += [Change("install", name) for name in tools]
    plan.changes += [*packages, *sources, *links.pending(target)]
    if not plan.changes and os.path.isdir(downloads.FOLDER):
        plan.changes.append(Change("finish", f"the last run, and remove {downloads.FOLDER}"))


def _missing_tools(target: Target, installed: list[Package]) -> list[str]:
    on_apt = target.platform.manager == "apt"
    programs = {"gpg": "gpg" if on_apt else "gnupg2", "update-alternatives": "alternatives"}
    tools = [package for program, package in programs.items() if target.keys and not has(program)]
    if any(key.url.startswith("https:") for key in target.keys):
        tools += missing_packages(["ca-certificates"], installed)
    return tools


def _package_changes(target: Target, installed: list[Package]) -> list[Change]:
    def change(action: str, package: Package) -> Change:
        return Change(action, f"{package.name} {package.version}", disruptive=True)

    stale = _stale(target, installed)
    if target.settings.absent:
        stale += [p for p in installed if target.settings.dkms and p.name in DRIVER_PACKAGES]
        return [change("remove", package) for package in stale]
    wanted = [] if target.side_by_side else list(target.packages)
    wanted += unasked_needs(target, [p for p in installed if p not in stale])
    wanted += [versionlock.PLUGIN] if versionlock.is_wanted(target) else []
    wanted += kernel_packages.missing_modules(target, installed)
    there = [*installed, *_as_whole(stale)]
    return [
        *(change(_fate(package, target), package) for package in stale),
        *(
            Change("install", f"{name} for ROCm {member.settings.version}")
            for member in target.side_by_side
            for name in lacking(member.packages, own_packages(member, there))
        ),
        *(Change("install", name) for name in lacking(wanted, there)),
    ]


def _stale(target: Target, installed: list[Package]) -> list[Package]:
    found = []
    for member in target.members:
        gutted = not links.holds_release(member)
        found += stale_packages(seen_by(member, installed), member, gutted=gutted)
    return list(dict.fromkeys(found))


def _fate(package: Package, target: Target) -> str:
    if target.side_by_side and amd_release(package) not in (None, *target.settings.versions):
        return "remove"
    return "replace" if is_off_pin(package, target) else "repair"


def _as_whole(packages: Sequence[Package]) -> list[Package]:
    return [package._replace(intact=True) for package in packages]


def _describe_releases(plan: Plan, target: Target | None, installed: list[Package]) -> None:
    releases = plan.state["versions"] = [str(release) for release in installed_releases(installed)]
    wanted = set(map(str, target.settings.versions)) if target else set()
    if len(releases) > 1 and not wanted.issuperset(releases):
        remedy = "Pin one in rocm_version and run site.yml."
        if target and target.side_by_side:
            remedy = "Run site.yml, which removes those that rocm_keep_versions lacks."
        message = f"Packages of ROCm {' and '.join(releases)} are mixed. {remedy}"
        plan.findings.append(Finding("mixed_rocm", "drift", message))
