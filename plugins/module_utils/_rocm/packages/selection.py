"""What to ask of the package manager, and whether its answer is acceptable. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..._base.errors import GpuError
from ..._system.packages import Package
from ..catalog.target import Target, core_sdk_names
from ..catalog.version import leading_version
from .installed import (
    COMPAT_PACKAGE,
    DISTRO_TOOLS,
    DRIVER,
    DRIVER_PACKAGES,
    amd_release,
    is_amds,
    is_graphics,
    is_off_pin,
    is_rocms,
    lacking,
    name_suffix,
    own_packages,
    plain_name,
    shadowing_tools,
    stale_packages,
)
from .manager import Changes

# Classic metas, and their counterparts in the Core SDK. Going back, the first that fits serves.
_COUNTERPARTS = {
    "rocm": "amdrocm-core-sdk",
    "rocm-hip-sdk": "amdrocm-core-sdk",
    "rocm-ml-sdk": "amdrocm-core-sdk",
    "rocm-dev": "amdrocm-core-sdk",
    "rocm-developer-tools": "amdrocm-developer-tools",
    "rocm-opencl-runtime": "amdrocm-opencl",
    "rocm-opencl-sdk": "amdrocm-opencl",
}

Offered = Mapping[str, str]  # names to their versions at the pin


def outgoing(
    target: Target, installed: Sequence[Package], offered: Offered, *, gutted: bool
) -> list[Package]:
    """The packages that must not stay as they are."""
    adopted = shadowing_tools(installed, target) if target.settings.adopt else []
    stale = [
        package
        for package in stale_packages(installed, target, gutted=gutted)
        # A distribution's package goes only where AMD has one to put in its place.
        if target.settings.distro
        or is_amds(package)
        or package.name in (*offered, COMPAT_PACKAGE)
        or package in adopted
    ]
    drivers = [package for package in installed if package.name in DRIVER_PACKAGES]
    if target.settings.dkms:
        stale += [p for p in drivers if not p.intact or p.version != offered.get(p.name)]
    # Releases side by side share the graphics libraries, and the loss of one does not move them.
    stays = target.settings.side_by_side and not lacking(
        target.anchors, [package for package in installed if package not in stale]
    )
    if any(map(amd_release, stale)) and not stays:
        needed = " ".join(package.requires for package in drivers if package not in stale)
        stale += [
            package
            for package in filter(is_graphics, installed)
            if package.version != offered.get(package.name) and package.name not in needed
        ]
    return list(dict.fromkeys(stale))


def incoming(
    target: Target,
    installed: Sequence[Package],
    leaving: Sequence[Package],
    offered: Offered,
    by_hand: Collection[str],
) -> dict[str, str | None]:
    """What was asked for and is not there, and what someone had added to the old release."""
    if target.settings.absent:
        return {}
    wanted = [*target.packages, *([DRIVER] if target.driver else ())]
    for package in leaving:
        if package.name in (*by_hand, *DRIVER_PACKAGES) or not is_amds(package):
            wanted += successors(package, target, offered)
    staying = [package for package in installed if package not in leaving]
    suffix = name_suffix(target, installed)
    names = (n + suffix if n + suffix in offered else n for n in lacking(wanted, staying))
    return {name: offered.get(name) for name in names}


def offered_to(member: Target, offered: Offered) -> Offered:
    """Side by side there are only multi-version packages, which answer to their plain names too."""
    suffix = name_suffix(member, []) if member.settings.side_by_side else ""
    return {
        **offered,
        **{
            name.removesuffix(suffix): offered[name]
            for name in offered
            if suffix and name.endswith(suffix)
        },
    }


def incoming_for_all(
    target: Target,
    installed: Sequence[Package],
    leaving: Sequence[Package],
    offered: Offered,
    by_hand: Collection[str],
) -> dict[str, str | None]:
    """A release that is new on the host gets what someone had added to any other."""
    if not target.side_by_side:
        return incoming(target, installed, leaving, offered, by_hand)
    request = {}
    for member in target.members:
        own = own_packages(member, installed)
        models = own_packages(member, leaving)
        if not any(map(amd_release, own)):
            models += filter(amd_release, installed)
        request.update(incoming(member, own, models, offered_to(member, offered), by_hand))
    return request


def successors(package: Package, target: Target, offered: Offered) -> list[str]:
    """What does its job in the pinned release, by plain name."""
    old, new, name = amd_release(package), target.settings.version, plain_name(package)
    if new is None:
        return []
    if target.settings.distro:
        return [name] if not is_amds(package) and is_rocms(package) else []
    if old and old.is_core_sdk and not new.is_core_sdk:
        stem = name.partition("-gfx")[0].removesuffix(old.series)
        return [meta for meta in _COUNTERPARTS if _COUNTERPARTS[meta] == stem and meta in offered][
            :1
        ]
    if old and old.is_core_sdk:
        names = [name.replace(old.series, new.series)]
    elif new.is_core_sdk and name in _COUNTERPARTS:
        names = list(core_sdk_names([_COUNTERPARTS[name]], new, target.gfx_targets))
    elif name == "rocm" and new < (6, 0):
        names = ["rocm-hip-sdk"]
    else:
        names = [DISTRO_TOOLS.get(name, name)]
    return [name for name in names if name in offered]


def without_successor(
    target: Target, changes: Changes, offered: Offered, by_hand: Collection[str]
) -> list[str]:
    """What someone chose for the old release, and will miss in the new one."""
    return sorted(
        package.name
        for member in target.members
        for package in (
            own_packages(member, changes.remove) if target.side_by_side else changes.remove
        )
        if member.settings.version
        and package.name in by_hand
        and amd_release(package)
        and not successors(package, member, offered_to(member, offered))
    )


def distro_version(target: Target, name: str, versions: Sequence[str]) -> str:
    pin = target.settings.version
    for version in versions:
        if leading_version(version) == pin:
            return version
    releases = ", ".join(dict.fromkeys(str(leading_version(version)) for version in versions))
    raise GpuError(
        f"rocm_version is {pin}, but the repositories of {target.platform} have "
        + (f"ROCm {releases}. Pin that" if versions else f"no {name}. Enable universe or EPEL")
        + ", or use rocm_source: amd."
    )


def check_changes(
    target: Target, installed: Sequence[Package], leaving: Sequence[Package], changes: Changes
) -> None:
    names = {package.name for package in leaving}
    absent = target.settings.absent  # which also takes the libraries that nothing needs any more
    if unrelated := [
        p for p in changes.remove if not (p.name in names or (absent and is_rocms(p)))
    ]:
        raise GpuError(f"This would remove {describe(unrelated)}. If that is fine, do it first.")
    if absent:
        return
    if wrong := [package for package in changes.install if is_off_pin(package, target)]:
        raise GpuError(
            f"The repositories would supply {describe(wrong)}, which is not "
            f"{target.settings.named}. Check that rocm_mirror holds all of this release, and "
            "that no other source or pin outranks it. ROCm was left as it was."
        )
    after = [*(package for package in installed if package not in leaving), *changes.install]
    plain = {package.name for package in after if amd_release(package)}
    twins = [p for p in after if plain_name(p) != p.name and plain_name(p) in plain]
    if twins and target.platform.manager == "apt":  # rpm lets two packages own an identical file
        raise GpuError(
            f"Something needs {', '.join(sorted(map(plain_name, twins)))}, which would overwrite "
            f"the files of {describe(twins)}. Remove that, or the multi-version packages, first. "
            "ROCm was left as it was."
        )


def describe(packages: Sequence[Package]) -> str:
    return ", ".join(f"{package.name} {package.version}" for package in sorted(packages))
