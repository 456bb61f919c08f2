"""AMD's support matrices. Only what AMD has stated refuses a host; the rest warns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._errors import GpuError
from .._platform import Platform
from .releases import OLDEST, RELEASES
from .version import Version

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
