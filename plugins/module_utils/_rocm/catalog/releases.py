"""What each ROCm release needs from AMD's servers that its number does not tell."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._base.errors import GpuError
from .version import Version, leading_version

OLDEST = Version(5, 4)
_MULTI_ARCH = "https://repo.amd.com/rocm/packages-multi-arch"
_STABLE = "https://stable.repo.amd.com/rocm/core/packages"


class Release(NamedTuple):
    driver: str | None = None  # folder under /amdgpu
    graphics: str | None = None  # folder under /graphics; classic 7.x only
    repository: str | None = None  # Core SDK only


# Before 7.0 the driver had ROCm's own number, so a series' patch releases are all there is to list.
_PATCHES = {
    (5, 4): (0, 1, 2, 3, 5, 6),
    (5, 5): (0, 1, 2, 3),
    (5, 6): (0, 1),
    (5, 7): (0, 1, 2, 3),
    (6, 0): (0, 1, 2, 3),
    (6, 1): (0, 1, 2, 3, 4, 5),
    (6, 2): (0, 1, 2, 3, 4),
    (6, 3): (0, 1, 2, 3, 4),
    (6, 4): (0, 1, 2, 3, 4),
}
_BEFORE_7 = [Version(*series, patch) for series, patches in _PATCHES.items() for patch in patches]

RELEASES = {
    **{version: Release(version.directory) for version in _BEFORE_7},
    Version(7, 0, 0): Release("30.10", "7.0"),
    Version(7, 0, 1): Release("30.10.1", "7.0.1"),
    Version(7, 0, 2): Release("30.10.2", "7.0.2"),
    Version(7, 0, 3): Release("30.10.3", "7.0.3"),  # both folders are unverified
    Version(7, 1, 0): Release("30.20", "7.1"),
    Version(7, 1, 1): Release("30.20.1", "7.1.1"),
    Version(7, 2, 0): Release("30.30", "7.2"),
    Version(7, 2, 1): Release("30.30.1", "7.2.1"),
    Version(7, 2, 2): Release("30.30.2", "7.2.1"),  # AMD skipped graphics 7.2.2
    Version(7, 2, 3): Release("30.30.3", "7.2.3"),
    Version(7, 2, 4): Release("30.30.4", "7.2.4"),
    Version(7, 13, 0): Release("31.30", repository=_MULTI_ARCH),
    Version(7, 14, 0): Release("31.40", repository=_MULTI_ARCH),
    Version(10, 0, 0): Release("31.50", repository=_STABLE),
    Version(10, 1, 0): Release("31.60", repository=_STABLE),
    Version(10, 2, 0): Release("31.70", repository=_STABLE),  # the driver is unverified
}
# Releases too, but from repositories whose layout is not known here.
PREVIEWS = tuple(Version(7, minor) for minor in range(9, 13))

_FOLDER = r"[0-9][0-9.]*"
_FIELDS = {"driver": _FOLDER, "graphics": _FOLDER, "repository": r"https?://[\w.:-]+(/[\w.-]+)*"}


def parse_overrides(rows: Mapping[Any, Any]) -> dict[Version, dict[str, str]]:
    """Check `rocm_releases`."""
    overrides = {}
    for key, row in rows.items():
        version = leading_version(str(key))
        if not version or not isinstance(row, Mapping):
            raise GpuError(
                f"rocm_releases has the entry {key!r}. Each must be a release with a mapping, "
                "such as '7.2.5': {driver: '30.30.5', graphics: '7.2.5'}."
            )
        for field, value in row.items():
            pattern = _FIELDS.get(field)
            if not (pattern and isinstance(value, str) and re.fullmatch(pattern, value, re.A)):
                raise GpuError(
                    f"rocm_releases has a bad {field!r} for {version}. Give driver and graphics "
                    "as folder numbers in quotes, and repository as a plain URL."
                )
        overrides[version] = dict(row)
    return overrides


def find_release(
    version: Version, overrides: Mapping[Version, Mapping[str, str]], *, dkms: bool
) -> Release:
    base = RELEASES.get(version) or _derive(version, named=version in overrides)
    release = base._replace(**overrides.get(version, {}))
    needs = {
        "driver": dkms or version < (7, 0),
        "graphics": version >= (7, 0) and not version.is_core_sdk,
        "repository": version.is_core_sdk,
    }
    if missing := [name for name, needed in needs.items() if needed and not getattr(release, name)]:
        hints = {
            "driver": "<its folder under /amdgpu>",
            "graphics": "<its folder under /graphics>",
            "repository": "<the URL above its distribution folders>",
        }
        row = ", ".join(f"{name}: '{hints[name]}'" for name in missing)
        raise GpuError(
            f"ROCm {version} is not in this collection's table; the nearest releases are "
            f"{_nearest(version)}. If AMD has published it, supply what cannot be derived: "
            f"rocm_releases: {{'{version}': {{{row}}}}}"
        )
    return release


def _derive(version: Version, *, named: bool) -> Release:
    if version < OLDEST:
        raise GpuError(f"ROCm {version} is too old. The oldest that can be installed is {OLDEST}.")
    if version.is_core_sdk:
        earlier = [row for known, row in RELEASES.items() if (version.major, 0) <= known < version]
        return Release(repository=earlier[-1].repository if earlier else None)
    if version >= (7, 0):
        return Release()
    if named:
        return Release(version.directory)
    raise GpuError(f"There is no ROCm {version}. The nearest releases are {_nearest(version)}.")


def _nearest(version: Version) -> str:
    below = [known for known in RELEASES if known < version]
    above = [known for known in RELEASES if known > version]
    return ", ".join(str(known) for known in below[-2:] + above[:1])
