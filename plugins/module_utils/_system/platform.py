"""Which operating system this is, and whether the roles that install support it."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._base.errors import GpuError
from . import sysfs

_EL = ("rhel", "rocky", "almalinux")


class Platform(NamedTuple):
    distribution: str  # ID in os-release
    version: str

    def __str__(self) -> str:
        return f"{self.distribution} {self.version}".strip()

    @property
    def major(self) -> int:
        return sysfs.parse_int(self.version.partition(".")[0]) or 0

    @property
    def manager(self) -> str:
        return "dnf" if self.distribution in _EL else "apt"

    @property
    def supported(self) -> bool:
        if self.distribution == "ubuntu":
            return self.major >= 22
        if self.distribution == "debian":
            return 11 <= self.major <= 13
        return self.distribution in _EL and self.major in (9, 10)


def read_platform(os_release: str = "/etc/os-release") -> Platform:
    fields = {key: value.strip("\"'") for key, value in sysfs.read_pairs(os_release, "=").items()}
    version = re.match(r"[0-9.]*", fields.get("VERSION_ID", ""))
    return Platform(fields.get("ID", "an unknown system"), version[0] if version else "")


def supported_platform(os_release: str = "/etc/os-release") -> Platform:
    platform = read_platform(os_release)
    if not platform.supported:
        raise GpuError(
            f"This host runs {platform}. gpufleet.node installs on Debian 11 to 13, Ubuntu 22.04 "
            "and later, and RHEL, Rocky and AlmaLinux 9 and 10. Leave the host out of this run; "
            "detection alone works on any Linux."
        )
    return platform
