"""Which packages are ROCm's, and which of those do not belong with the pin. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .._packages import Package, with_unmet_needs
from .plan import Plan
from .version import Version, leading_version

DRIVER_PACKAGES = ("amdgpu-dkms", "amdgpu-dkms-firmware")
# Distributions ship these under AMD's names, with version numbers that sort above AMD's.
_CLASHING = ("rocminfo", "rocm-cmake", "rocm-device-libs", "rocm-core")
_DISTRO_RUNTIMES = ("libhsa-runtime64-1", "rocm-runtime")


def _amd_code(package: Package) -> str | None:
    code = re.search(r"\.([3-9]\d{4})-", package.version)
    marks = f"{package.name} {package.maker} {package.requires}"
    by_amd = re.search(r"amd\.com|Advanced Micro Devices|\brocm-core", marks)
    return code[1] if code and by_amd else None


def amd_release(package: Package) -> Version | None:
    """The release of a ROCm package from AMD; None for any other package."""
    if package.name.startswith("amdrocm"):
        return leading_version(package.version)
    code = None if "amdgpu" in package.name else _amd_code(package)
    return Version.from_code(code) if code else None


def is_graphics(package: Package) -> bool:
    """libdrm-amdgpu and its kin, which follow ROCm but have releases of their own."""
    is_tool = package.name.startswith(("amdgpu-dkms", "amdgpu-install"))
    return "amdgpu" in package.name and not is_tool and _amd_code(package) is not None


def is_amds(package: Package) -> bool:
    """Part of AMD's ROCm, graphics libraries or driver, and so safe to purge and reinstall."""
    return bool(amd_release(package)) or is_graphics(package) or package.name in DRIVER_PACKAGES


def installed_version(packages: Iterable[Package]) -> str | None:
    packages = list(packages)
    releases = {amd_release(p) for p in packages if p.name.startswith(("rocm-core", "amdrocm"))}
    distro = {leading_version(p.version) for p in packages if p.name == "rocminfo"}
    found = max(filter(None, releases), default=None) or max(filter(None, distro), default=None)
    return str(found) if found else None


def is_off_pin(package: Package, plan: Plan) -> bool:
    release, pin = amd_release(package), plan.settings.version
    if release:
        return plan.settings.distro or release != pin
    if not plan.settings.distro:
        if pin is None or pin.is_core_sdk:
            return False
        return package.name in _CLASHING or (package.name == "hipcc" and pin >= (6, 0))
    if pin is None:
        return package.name in (*plan.packages, *_DISTRO_RUNTIMES)
    upstream = leading_version(package.version)
    if package.name in _DISTRO_RUNTIMES:
        return upstream is None or upstream.series != pin.series
    return package.name in plan.anchors and upstream != pin


def stale_packages(installed: Sequence[Package], plan: Plan, *, gutted: bool) -> list[Package]:
    """What must be replaced or go. `gutted`: the release's files are not where they belong."""
    broken = with_unmet_needs(filter(amd_release, installed), installed)
    return [
        package
        for package in installed
        if is_off_pin(package, plan)
        or package in broken
        or (gutted and amd_release(package))
        or (not package.intact and (amd_release(package) or is_graphics(package)))
    ]
