"""The plan's part on the kernel driver."""

from __future__ import annotations

import os

from .._base.errors import GpuError
from .._base.plan import Change, Finding, Plan
from .._system.packages import Package
from .._system.platform import Platform
from .catalog import support
from .catalog.target import Target
from .catalog.version import leading_version
from .driver import amdgpu, kernel_packages, kernels
from .driver.amdgpu import Gpus
from .packages.installed import DRIVER, DRIVER_PACKAGES
from .plan_sources import as_published

REBOOT = Change("reboot", "into the new driver", disruptive=True)
_NEXT_KERNEL = "next_kernel"


def driver_changes(plan: Plan, target: Target, installed: list[Package]) -> list[Change]:
    if not target.driver:
        return []
    kernel, build = amdgpu.running_kernel(), as_published(target).driver_build
    drivers = [package for package in installed if package.name == DRIVER]
    at_pin = [
        p for p in drivers if p.version == build or amdgpu.has_code_of(p.version, target.driver)
    ]
    whole = all(package.intact for package in installed if package.name in DRIVER_PACKAGES)
    is_right = bool(drivers) and at_pin == drivers
    if is_right and whole and amdgpu.is_built(at_pin[0], kernel):
        _describe_later_kernels(plan, target, at_pin[0], installed)
        return []
    with plan.refusing():
        amdgpu.refuse_known_failure(target.driver, kernel)
        if not is_right and (newer := kernels.newer_kernel()) and kernels.has_headers(newer):
            amdgpu.refuse_known_failure(target.driver, newer)
    if is_right:
        return [Change("build", f"amdgpu for kernel {kernel}", disruptive=True)]
    return [Change("install", f"{DRIVER} of driver {target.driver}", disruptive=True)]


def _describe_later_kernels(
    plan: Plan, target: Target, driver: Package, installed: list[Package]
) -> None:
    """No change is planned, as a build that has failed would fail every run."""
    for name in kernel_packages.missing_metapackages("linux-headers", installed):
        plan.notice(f"Later kernels will get no amdgpu from DKMS: install {name}.")
    if (newer := kernels.newer_kernel()) and not amdgpu.is_built(driver, newer):
        headers = amdgpu.headers_package(target.platform, newer)
        remedy = f"Install {headers}" if headers else f"Run dkms autoinstall -k {newer}"
        message = (
            f"AMD's driver is not built for kernel {newer}, which may boot next. {remedy}. If the "
            "build fails, remove that kernel, or pin a release that supports it."
        )
        plan.findings.append(Finding(_NEXT_KERNEL, "drift", message))


def refuse_half_installed_driver(installed: list[Package]) -> None:
    if any(package.name == DRIVER and not package.intact for package in installed):
        raise GpuError(
            f"{DRIVER} is half installed, so apt would fail at any change. Set rocm_driver: dkms "
            f"to replace it, or run: dpkg --purge {DRIVER}"
        )


def describe_unserved(plan: Plan, target: Target, installed: list[Package]) -> None:
    """AMD has no such table for the kernel's own driver."""
    present = (support.driver_release(p.version) for p in installed if p.name == DRIVER)
    release = leading_version(target.driver) if target.driver else next(present, None)
    messages = support.check_driver(release, target.settings.versions) if release else []
    plan.findings += [Finding("driver_range", "drift", message) for message in messages]


def describe_driver(
    plan: Plan,
    target: Target | None,
    platform: Platform,
    installed: list[Package],
    gpus: Gpus,
    sysroot: str,
) -> None:
    dkms = any(package.name == DRIVER for package in installed)
    outdated = amdgpu.is_outdated(dkms=dkms)
    plan.state["reboot_required"] = outdated and amdgpu.changed_since_boot(amdgpu.running_kernel())
    if plan.state["reboot_required"] and target and target.settings.reboot:
        if unbuilt := [each.message for each in plan.findings if each.kind == _NEXT_KERNEL]:
            plan.refuse(f"The host is not rebooted. {unbuilt[0]}")
        else:
            plan.changes.append(REBOOT)
    elif plan.state["reboot_required"]:
        remedy = "Reboot to load the new driver, or set rocm_reboot."
        plan.findings.append(Finding("reboot", "drift", remedy))
    elif outdated:
        plan.notice("The installed amdgpu module did not load at boot; see dmesg.")

    dkms = dkms or bool(target and target.driver)
    # The facts may be from before the module was loaded.
    bound = os.path.join(sysroot, "sys/bus/pci/devices/{address}/driver")
    unbound = [g for g in gpus if not (g["driver"] or os.path.lexists(bound.format_map(g)))]
    if unbound:
        plan.state["is_blacklisted"] = bool(amdgpu.blacklists(sysroot))
        causes = " ".join(amdgpu.why_unbound(platform, sysroot, dkms=dkms, gpus=unbound))
        message = f"{len(unbound)} of {len(gpus)} GPUs have no driver. {causes}"
        plan.findings.append(Finding("no_driver", "drift", message))
    else:
        for note in amdgpu.obstacles(sysroot, dkms=dkms):
            plan.notice(note)
        if target and amdgpu.wants_firmware(target) and not all(g["partitions"] for g in gpus):
            package = amdgpu.firmware_package(platform)
            plan.notice(f"No GPU firmware: install {package}, or set rocm_firmware: false.")
    for name in sorted({gpu["driver"] for gpu in gpus} - {None, "amdgpu"}):
        held = ", ".join(gpu["address"] for gpu in gpus if gpu["driver"] == name)
        plan.notice(f"{name} holds {held}; ROCm needs them bound to amdgpu.")
