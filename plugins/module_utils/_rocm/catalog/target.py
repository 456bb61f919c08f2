"""From a release, a system, its GPUs and the settings to what the host should have. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._system.platform import Platform
from . import support
from .releases import find_release
from .repositories import Key, Place, Repository, repositories
from .settings import Settings
from .version import Version

_PER_TARGET_METAS = re.compile(r"amdrocm(-core(-dev|-devel|-sdk)?)?")
# The counterpart of Puppet's Python 3.8 step: what the Core SDK needs and does not ask for.
_CORE_SDK_PREREQUISITES = {
    "apt": ("libatomic1", "libquadmath0"),
    "dnf": ("libatomic", "libquadmath"),
}


class Link(NamedTuple):
    name: str  # of the alternative
    path: str
    target: str


@dataclass(frozen=True)
class Target:
    settings: Settings
    platform: Platform
    repositories: tuple[Repository, ...] = ()
    anchors: tuple[str, ...] = ()  # the packages whose version is the release
    packages: tuple[str, ...] = ()
    prefix: str | None = None
    links: tuple[Link, ...] = ()
    driver: str | None = None
    driver_build: str | None = None  # its package's version, once known, if that has no code
    gfx_targets: tuple[str, ...] = ()  # of the Core SDK's packages; none means all
    warnings: tuple[str, ...] = ()
    side_by_side: tuple[Target, ...] = ()

    @property
    def members(self) -> tuple[Target, ...]:
        """A target for each release on its own, the oldest first."""
        return self.side_by_side or (self,)

    @property
    def inactive(self) -> list[Target]:
        return [member for member in self.side_by_side if member.prefix != self.prefix]

    @property
    def keys(self) -> tuple[Key, ...]:
        """The Core SDK's servers each have a copy of the same one."""
        return tuple({each.key.name: each.key for each in self.repositories}.values())


def make_target(settings: Settings, platform: Platform, targets: Sequence[str]) -> Target:
    """`targets` are the gfx targets that the host is meant to serve."""
    active = _single_target(settings, platform, targets)
    if not settings.side_by_side:
        return active
    members = [
        _single_target(
            replace(settings, version=version, keep_versions=tuple(settings.versions)),
            platform,
            targets,
        )
        for version in settings.versions
    ]
    # Neither the driver nor the sources depend on which is active, so a switch needs no mirror.
    drivers = [member.driver for member in members if member.driver]
    driver = max(
        drivers, key=lambda folder: list(map(int, re.findall(r"\d+", folder))), default=None
    )
    shared: dict[Place, Repository] = {}
    for member in members:
        for each in member.repositories:
            named = each._replace(name=f"{each.name}-{member.settings.version}")
            shared.setdefault(each.places[0], named)
    return replace(
        active,
        repositories=tuple(shared.values()),
        driver=driver,
        warnings=tuple(warning for member in members for warning in member.warnings),
        side_by_side=tuple(replace(member, driver=driver) for member in members),
    )


def _single_target(settings: Settings, platform: Platform, targets: Sequence[str]) -> Target:
    version = settings.version
    if settings.distro:
        packages = ("rocminfo", *(settings.packages or ("rocm-smi",)))
        if not settings.absent:
            packages += tuple(settings.prerequisites)
        return Target(settings, platform, anchors=("rocminfo",), packages=_unique(packages))
    if version is None:
        return Target(settings, platform)
    release = find_release(version, settings.releases, dkms=settings.dkms)
    targets = settings.gfx_targets or targets
    named = [target for target in targets if target != "all"]
    warnings = support.check_gpus(version, named, allow=settings.allow_unsupported_gpu)
    if version.is_core_sdk:
        prefix = f"/opt/rocm/core-{version.series}"
        if not settings.gfx_targets and not all(map(support.has_core_sdk_packages, targets)):
            targets = ()
        anchors = core_sdk_names(["amdrocm-core"], version, targets)
        packages = core_sdk_names(
            settings.packages or ["amdrocm", "amdrocm-amdsmi"], version, targets
        )
        prerequisites: tuple[str, ...] = _CORE_SDK_PREREQUISITES[platform.manager]
        links: tuple[Link, ...] = core_sdk_links(prefix)
    else:
        prefix = f"/opt/rocm-{version}"
        anchors = ("rocm-core",)
        smi = ("rocm-smi-lib", "amd-smi-lib") if version >= (6, 0) else ("rocm-smi-lib",)
        endings = "|".join(re.escape(str(each)) for each in settings.versions)
        asked = tuple(re.sub(f"({endings})$", "", name) for name in settings.packages)
        packages = asked or ("rocm-hip-runtime", "rocminfo", *smi)
        prerequisites = ()
        links = (classic_link(prefix),)
    return Target(
        settings,
        platform,
        repositories=repositories(version, release, settings, platform),
        anchors=anchors,
        packages=_unique((*anchors, *packages, *prerequisites, *settings.prerequisites)),
        prefix=prefix,
        links=links,
        driver=release.driver if settings.dkms else None,
        gfx_targets=tuple(targets),
        warnings=(*warnings, *support.check_system(version, platform)),
    )


def classic_link(prefix: str) -> Link:
    return Link("rocm", "/opt/rocm", prefix)


def core_sdk_links(prefix: str) -> tuple[Link, ...]:
    return (
        Link("core", "/opt/rocm/core", prefix),
        Link("rocm-bin", "/opt/rocm/bin", f"{prefix}/bin"),
        Link("rocm-lib", "/opt/rocm/lib", f"{prefix}/lib"),
    )


def core_sdk_names(
    names: Sequence[str], version: Version, targets: Sequence[str]
) -> tuple[str, ...]:
    """amdrocm-core becomes amdrocm-core10.0-gfx942. Without a target it serves every GPU."""
    suffixes = [f"-{target}" for target in targets] if targets and "all" not in targets else [""]
    expanded = []
    for name in names:
        stem, dash, target = name.partition("-gfx")
        if not name.startswith("amdrocm"):
            expanded.append(name)
        elif target or not _PER_TARGET_METAS.fullmatch(stem):
            expanded.append(f"{stem}{version.series}{dash}{target}")
        else:
            expanded += [f"{stem}{version.series}{suffix}" for suffix in suffixes]
    return tuple(expanded)


def _unique(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
