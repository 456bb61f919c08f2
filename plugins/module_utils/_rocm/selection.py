"""What to ask of the package manager, and whether its answer is acceptable. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .._errors import GpuError
from .._packages import Package, missing_packages
from .installed import (
    DRIVER_PACKAGES,
    amd_release,
    is_amds,
    is_graphics,
    is_off_pin,
    stale_packages,
)
from .manager import Changes
from .plan import Plan
from .version import leading_version


def outgoing(
    plan: Plan, installed: Sequence[Package], offered: dict[str, str], *, gutted: bool
) -> list[Package]:
    """The packages that must not stay as they are. `offered` maps names to versions at the pin."""
    stale = [
        package
        for package in stale_packages(installed, plan, gutted=gutted)
        # A distribution's package goes only where AMD has one to put in its place.
        if plan.settings.distro or is_amds(package) or package.name in offered
    ]
    drivers = [package for package in installed if package.name in DRIVER_PACKAGES]
    if plan.settings.dkms:
        stale += [p for p in drivers if not p.intact or p.version != offered.get(p.name)]
    if any(map(amd_release, stale)):
        needed = " ".join(package.requires for package in drivers if package not in stale)
        stale += [
            package
            for package in filter(is_graphics, installed)
            if package.version != offered.get(package.name) and package.name not in needed
        ]
    return list(dict.fromkeys(stale))


def incoming(
    plan: Plan,
    installed: Sequence[Package],
    leaving: Sequence[Package],
    offered: dict[str, str],
    by_hand: set[str],
) -> dict[str, str | None]:
    """What was asked for and is not there, and what someone had added to the old release."""
    if plan.settings.absent:
        return {}
    staying = [package for package in installed if package not in leaving]
    wanted = [*plan.packages, *(DRIVER_PACKAGES[:1] if plan.driver else ())]
    added = [
        name
        for package in leaving
        if (package.name in by_hand or not is_amds(package) or package.name in DRIVER_PACKAGES)
        and (name := _successor(package, plan)) in offered
    ]
    return {name: offered.get(name) for name in missing_packages([*wanted, *added], staying)}


def _successor(package: Package, plan: Plan) -> str:
    old, new = amd_release(package), plan.settings.version
    return package.name.replace(old.series, new.series) if old and new else package.name


def distro_version(plan: Plan, name: str, versions: Sequence[str]) -> str:
    for version in versions:
        if leading_version(version) == plan.settings.version:
            return version
    releases = ", ".join(dict.fromkeys(str(leading_version(version)) for version in versions))
    raise GpuError(
        f"rocm_version is {plan.settings.version}, but the repositories of {plan.platform} have "
        + (f"ROCm {releases}. Pin that" if versions else f"no {name}. Enable universe or EPEL")
        + ", or use rocm_source: amd."
    )


def check_changes(plan: Plan, leaving: Sequence[Package], changes: Changes) -> None:
    if plan.settings.absent:
        return
    if wrong := [package for package in changes.install if is_off_pin(package, plan)]:
        raise GpuError(
            f"The repositories would supply {describe(wrong)}, which is not ROCm "
            f"{plan.settings.version}. Check that rocm_mirror holds all of this release, and "
            "that no other source or pin outranks it. ROCm was left as it was."
        )
    names = {package.name for package in leaving}
    if unrelated := [package for package in changes.remove if package.name not in names]:
        raise GpuError(f"This would remove {describe(unrelated)}. If that is fine, do it first.")


def describe(packages: Sequence[Package]) -> str:
    return ", ".join(f"{package.name} {package.version}" for package in sorted(packages))
