"""From a release, a system, its GPUs and the settings to what the host should have. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from .._errors import GpuError
from .._platform import Platform
from . import support
from .releases import Release, find_release
from .settings import Settings
from .version import Version

_RADEON = "https://repo.radeon.com"
RADEON_FINGERPRINT = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"
CORE_SDK_FINGERPRINT = "D0F004A0025A1145C7807FCD0701EAC4D5E02107"

_PER_TARGET_METAS = re.compile(r"amdrocm(-core(-dev|-devel|-sdk)?)?")
# The counterpart of Puppet's Python 3.8 step: what AMD's packages need and do not ask for.
_PREREQUISITES: dict[tuple[str, str], tuple[str, ...]] = {
    ("classic", "debian 11"): ("libstdc++-10-dev", "libgcc-10-dev"),
    ("core", "apt"): ("libatomic1", "libquadmath0"),
    ("core", "dnf"): ("libatomic", "libquadmath"),
}


class Key(NamedTuple):
    name: str
    url: str
    fingerprint: str


class Repository(NamedTuple):
    name: str
    urls: tuple[str, ...]  # AMD's spellings of the place, the likeliest first
    suite: str | None
    key: Key


class Link(NamedTuple):
    name: str  # of the alternative
    path: str
    target: str


@dataclass(frozen=True)
class Plan:
    settings: Settings
    platform: Platform
    repositories: tuple[Repository, ...] = ()
    anchors: tuple[str, ...] = ()  # the packages whose version is the release
    packages: tuple[str, ...] = ()
    prefix: str | None = None
    links: tuple[Link, ...] = ()
    driver: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def keys(self) -> tuple[Key, ...]:
        return tuple(dict.fromkeys(repository.key for repository in self.repositories))


def make_plan(settings: Settings, platform: Platform, targets: Sequence[str]) -> Plan:
    """`targets` are the gfx targets that the host is meant to serve."""
    version = settings.version
    if settings.distro:
        packages = ("rocminfo", *(settings.packages or ("rocm-smi",)))
        if not settings.absent:
            packages += settings.prerequisites
        return Plan(settings, platform, anchors=("rocminfo",), packages=_unique(packages))
    if version is None:
        return Plan(settings, platform)
    release = find_release(version, settings.releases, dkms=settings.dkms)
    targets = settings.gfx_targets or targets
    named = [target for target in targets if target != "all"]
    warnings = support.check_gpus(version, named, allow=settings.allow_unsupported_gpu)
    if version.is_core_sdk:
        prefix = f"/opt/rocm/core-{version.series}"
        if not settings.gfx_targets and not all(map(support.has_core_sdk_packages, targets)):
            targets = ()
        anchors = _core_sdk_names(["amdrocm-core"], version, targets)
        packages = _core_sdk_names(
            settings.packages or ["amdrocm", "amdrocm-amdsmi"], version, targets
        )
        prerequisites = _PREREQUISITES["core", platform.manager]
        links: tuple[Link, ...] = core_sdk_links(prefix)
    else:
        prefix = f"/opt/rocm-{version}"
        anchors = ("rocm-core",)
        smi = ("rocm-smi-lib", "amd-smi-lib") if version >= (6, 0) else ("rocm-smi-lib",)
        packages = settings.packages or ("rocm-hip-runtime", "rocminfo", *smi)
        prerequisites = _PREREQUISITES.get(("classic", str(platform)), ())
        links = (classic_link(prefix),)
    return Plan(
        settings,
        platform,
        repositories=_repositories(version, release, settings, platform),
        anchors=anchors,
        packages=_unique((*anchors, *packages, *prerequisites, *settings.prerequisites)),
        prefix=prefix,
        links=links,
        driver=release.driver if settings.dkms else None,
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


def _core_sdk_names(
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


def _repositories(
    version: Version, release: Release, settings: Settings, platform: Platform
) -> tuple[Repository, ...]:
    def mirrored(url: str) -> str:
        return settings.mirror + urlsplit(url).path if settings.mirror else url

    def key(name: str, url: str, fingerprint: str) -> Key:
        return Key(name, mirrored(url), settings.key_fingerprint or fingerprint)

    def radeon(name: str, paths: Sequence[str]) -> Repository:
        urls = tuple(mirrored(f"{_RADEON}/{path}") for path in paths)
        radeon_key = key("radeon", f"{_RADEON}/rocm/rocm.gpg.key", RADEON_FINGERPRINT)
        return Repository(name, urls, _suite(version, platform), radeon_key)

    if release.repository:
        url = f"{release.repository}/{_core_sdk_folder(platform)}"
        host = "://".join(urlsplit(url)[:2])
        key_path = "packages/gpg/rocm.gpg" if version.major == 7 else "gpg/packages.gpg"
        core_key = key("core", f"{host}/rocm/{key_path}", CORE_SDK_FINGERPRINT)
        suite = "stable" if platform.manager == "apt" else None
        found = [Repository("rocm", (mirrored(url),), suite, core_key)]
    elif platform.manager == "apt":
        found = [radeon("rocm", [f"rocm/apt/{version.directory}"])]
    else:
        family = _el_family(version)
        found = [radeon("rocm", [f"rocm/{family}{platform.major}/{version.directory}/main"])]
    if release.graphics:
        found.append(radeon("graphics", _paths(f"graphics/{release.graphics}", version, platform)))
    # Before 7.0 the driver's repository also held libraries that ROCm depends on.
    if settings.dkms or version < (7, 0):
        found.append(radeon("amdgpu", _paths(f"amdgpu/{release.driver}", version, platform)))
    return tuple(found)


def _paths(top: str, version: Version, platform: Platform) -> list[str]:
    if platform.manager == "apt":
        return [f"{top}/ubuntu"]
    folders = [platform.version]
    if version >= (7, 0):
        # From 7.0.2, AMD documents "9.6" for EL 9 and plain "10" for EL 10.
        folders.insert(0 if platform.major != 9 else 1, str(platform.major))
    return [f"{top}/{_el_family(version)}/{folder}/main/x86_64" for folder in _unique(folders)]


def _el_family(version: Version) -> str:
    return "el" if version >= (6, 2) else "rhel"


def _suite(version: Version, platform: Platform) -> str | None:
    """The Ubuntu release whose build fits best."""
    if platform.manager == "dnf":
        return None
    if platform.major == 11:
        return "focal"
    newer = platform.major >= (13 if platform.distribution == "debian" else 24)
    return "noble" if newer and version >= (6, 2) else "jammy"


def _core_sdk_folder(platform: Platform) -> str:
    if platform.manager == "dnf":
        return f"rhel{platform.major}/x86_64"
    if platform.distribution == "ubuntu":
        return f"ubuntu{platform.major // 2 * 2}04"
    if platform.major == 11:
        raise GpuError("AMD builds no Core SDK for Debian 11. Pin 6.2.4 or older, or upgrade.")
    return f"debian{platform.major}"


def _unique(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
