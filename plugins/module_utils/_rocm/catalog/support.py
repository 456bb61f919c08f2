"""AMD's support matrices. Only what AMD has stated refuses a host; the rest warns."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._base.errors import GpuError
from ..._system.platform import Platform
from .releases import OLDEST, RELEASES
from .version import Version, leading_version

_CURRENT = Version(99, 0)


class Support(NamedTuple):
    first: Version  # the first release known to support the target
    last: Version = _CURRENT
    absent_until: Version = Version(0, 0)  # the last release known to lack it


GPUS = {
    "gfx900": Support(Version(0, 0), last=Version(5, 3, 99)),
    "gfx906": Support(OLDEST, last=Version(6, 3, 99)),
    "gfx908": Support(OLDEST),
    "gfx90a": Support(OLDEST),
    "gfx942": Support(Version(6, 0), absent_until=Version(5, 7, 99)),
    "gfx950": Support(Version(7, 0), absent_until=Version(6, 4, 1)),
    "gfx1030": Support(OLDEST),
    "gfx1100": Support(Version(5, 7, 1), absent_until=Version(5, 6, 1)),
    "gfx1101": Support(Version(6, 4, 1)),
    "gfx1102": Support(Version(10, 0)),
    "gfx1103": Support(Version(10, 0)),
    "gfx1150": Support(Version(10, 0)),
    "gfx1151": Support(Version(10, 0)),
    "gfx1152": Support(Version(10, 0)),
    "gfx1153": Support(Version(10, 0)),
    "gfx1200": Support(Version(6, 4, 1), absent_until=Version(6, 4, 0)),
    "gfx1201": Support(Version(6, 4, 1), absent_until=Version(6, 4, 0)),
}

# The first release for which AMD lists a system.
SYSTEMS = {
    ("ubuntu", 22): OLDEST,
    ("ubuntu", 24): Version(6, 2),
    ("ubuntu", 26): Version(7, 14),
    ("debian", 12): Version(6, 3, 1),
    ("debian", 13): Version(7, 0, 2),
    ("rhel", 9): OLDEST,
    ("rhel", 10): Version(7, 0, 2),
    ("rocky", 9): Version(7, 0),
}


# From which driver on, the first and the last series of ROCm that AMD lists for it.
_DRIVERS = {
    (5, 4): ((5, 2), (5, 6)),
    (5, 5): ((5, 3), (5, 7)),
    (5, 6): ((5, 4), (6, 0)),
    (5, 7): ((5, 5), (6, 1)),
    (6, 0): ((5, 6), (6, 2)),
    (6, 1): ((5, 7), (6, 4)),
    (6, 2): ((6, 0), (7, 0)),
    (6, 3): ((6, 1), (7, 0)),
    (6, 4): ((6, 1), (7, 2)),
    (30, 10): ((6, 2), _CURRENT[:2]),
    (30, 20): ((6, 3), _CURRENT[:2]),
    (31, 40): ((7, 0), _CURRENT[:2]),
}
# RPMs have no driver's number from 6.4 on, only that of the kernel that their code is from.
_DRIVER_OF_MODULE = {
    (6, 12, 12): (6, 4),
    (6, 14, 14): (30, 10),
    (6, 16, 6): (30, 20),
    (6, 16, 13): (30, 30),
    (6, 19, 4): (31, 30),
    (6, 19, 14): (31, 40),
    (7, 1, 3): (31, 50),
    (7, 1, 9): (31, 60),
    (7, 2, 3): (31, 70),  # unverified
}


def driver_release(package_version: str) -> Version | None:
    """Which of AMD's drivers a version of amdgpu-dkms is."""
    if code := re.search(r"\.(\d{5,6})(\d\d)?-", package_version):
        return Version.from_code(code[1])
    series = _DRIVER_OF_MODULE.get(leading_version(package_version) or Version(0, 0))
    return Version(*series) if series else None


def check_driver(driver: Version, versions: Iterable[Version]) -> list[str]:
    """A message for each release that the driver cannot serve."""
    rows = [row for since, row in _DRIVERS.items() if since <= driver[:2]]
    if not rows:
        return []
    first, last = (Version(*series) for series in rows[-1])
    span = f"{first.series} {'and later' if last == _CURRENT else f'to {last.series}'}"
    return [
        f"AMD's driver {driver.series} serves ROCm {span}, not {version}. Take that release out "
        "of rocm_keep_versions and rocm_version, or use a driver that serves them all."
        for version in versions
        if not first[:2] <= version[:2] <= last[:2]
    ]


def has_core_sdk_packages(target: str) -> bool:
    return target in GPUS and GPUS[target].last == _CURRENT


def check_gpus(version: Version, targets: Iterable[str], *, allow: bool) -> list[str]:
    """Return warnings, or refuse a release that is known not to serve a target."""
    warnings = []
    for target in targets:
        support = GPUS.get(target)
        if support and support.first <= version <= support.last:
            continue
        if not support or support.absent_until < version <= support.last:
            warnings.append(f"AMD is not known to support {target} in ROCm {version}.")
        elif allow:
            warnings.append(f"ROCm {version} does not support {target}.")
        else:
            fitting = [known for known in RELEASES if support.first <= known <= support.last]
            raise GpuError(
                f"ROCm {version} does not support this host's {target}. "
                + (f"Releases {fitting[0]} to {fitting[-1]} do. " if fitting else "")
                + ("Pin one of those" if fitting else "Try rocm_source: distro")
                + ", or set rocm_allow_unsupported_gpu."
            )
    return warnings


def check_system(version: Version, platform: Platform) -> list[str]:
    first = SYSTEMS.get((platform.distribution, platform.major), _CURRENT)
    return [] if version >= first else [f"AMD does not list {platform} for ROCm {version}."]
