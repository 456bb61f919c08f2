"""Where AMD keeps a release for a system, and the key that signs it. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from ..._base.errors import GpuError
from ..._system.platform import Platform
from .releases import Release
from .settings import Settings
from .version import Version, leading_version

_RADEON = "https://repo.radeon.com"
RADEON_FINGERPRINT = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"
CORE_SDK_FINGERPRINT = "D0F004A0025A1145C7807FCD0701EAC4D5E02107"
_LAST_EL_MINOR = 10


class Key(NamedTuple):
    name: str
    url: str
    fingerprints: tuple[str, ...]  # Its file must hold one of these, and no other.

    @property
    def named(self) -> str:
        return " or ".join(self.fingerprints)


class Place(NamedTuple):
    url: str
    suite: str | None = None  # apt only

    @property
    def index_url(self) -> str:
        path = f"dists/{self.suite}/InRelease" if self.suite else "repodata/repomd.xml"
        return f"{self.url}/{path}"


class Repository(NamedTuple):
    name: str
    places: tuple[Place, ...]  # where it may be, the best fit first
    key: Key


def repositories(
    version: Version, release: Release, settings: Settings, platform: Platform
) -> tuple[Repository, ...]:
    def mirrored(url: str) -> str:
        return settings.mirror + urlsplit(url).path if settings.mirror else url

    def key(name: str, url: str, fingerprint: str) -> Key:
        return Key(name, mirrored(url), settings.key_fingerprint or (fingerprint,))

    def radeon(name: str, paths: Sequence[str]) -> Repository:
        suites = _suites(version, platform)
        places = tuple(Place(mirrored(f"{_RADEON}/{path}"), s) for path in paths for s in suites)
        radeon_key = key("radeon", f"{_RADEON}/rocm/rocm.gpg.key", RADEON_FINGERPRINT)
        return Repository(name, places, radeon_key)

    if release.repository:
        url = f"{release.repository}/{_core_sdk_folder(platform)}"
        host = "://".join(urlsplit(url)[:2])
        key_path = "packages/gpg/rocm.gpg" if version.major == 7 else "gpg/packages.gpg"
        core_key = key("core", f"{host}/rocm/{key_path}", CORE_SDK_FINGERPRINT)
        suite = "stable" if platform.manager == "apt" else None
        found = [Repository("rocm", (Place(mirrored(url), suite),), core_key)]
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
    """A release has folders only for the EL minors of its day. AMD advises the one before."""
    if platform.manager == "apt":
        return [f"{top}/ubuntu"]
    own = (leading_version(platform.version) or Version(platform.major, _LAST_EL_MINOR)).minor
    minors = (*range(own, -1, -1), *range(own + 1, _LAST_EL_MINOR + 1))
    folders = [f"{platform.major}.{minor}" for minor in minors]
    if version >= (7, 0):
        # From 7.0.2, AMD documents "9.6" for EL 9 and plain "10" for EL 10. The Core SDK's
        # drivers are reported under plain "9".
        is_last = platform.major == 9 and not version.is_core_sdk
        folders.insert(len(folders) if is_last else 0, str(platform.major))
    return [f"{top}/{_el_family(version)}/{folder}/main/x86_64" for folder in folders]


def _el_family(version: Version) -> str:
    return "el" if version >= (6, 2) else "rhel"


def _suites(version: Version, platform: Platform) -> tuple[str | None, ...]:
    """The Ubuntu releases whose builds fit."""
    if platform.manager == "dnf":
        return (None,)
    if platform.major == 11:
        return ("focal",)
    if version.is_core_sdk and platform.distribution == "ubuntu" and platform.major >= 26:
        return ("resolute", "noble")
    newer = platform.major >= (13 if platform.distribution == "debian" else 24)
    return ("noble" if newer and version >= (6, 2) else "jammy",)


def _core_sdk_folder(platform: Platform) -> str:
    if platform.manager == "dnf":
        return f"rhel{platform.major}/x86_64"
    if platform.distribution == "ubuntu":
        return f"ubuntu{platform.major // 2 * 2}04"
    if platform.major == 11:
        raise GpuError("AMD builds no Core SDK for Debian 11. Pin 6.2.4 or older, or upgrade.")
    return f"debian{platform.major}"
