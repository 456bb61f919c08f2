"""Which packages are ROCm's, and which of those do not belong with the pin. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ..._system.packages import Package, missing_packages, relation_names, with_unmet_needs
from ..catalog.target import Target
from ..catalog.version import Version, leading_version

DRIVER = "amdgpu-dkms"
DRIVER_PACKAGES = (DRIVER, "amdgpu-dkms-firmware")
COMPAT_PACKAGE = "gpufleet-rocm-compat"
# Distributions ship these under AMD's names, with version numbers that sort above AMD's.
_CLASHING = ("rocminfo", "rocm-cmake", "rocm-device-libs", "rocm-core")
# The distributions' tools, which come first on PATH, and AMD's packages of the same.
DISTRO_TOOLS = {
    "rocminfo": "rocminfo",
    "rocm-smi": "rocm-smi-lib",
    "amd-smi": "amd-smi-lib",
    "amdsmi": "amd-smi-lib",
    "hipcc": "hipcc",
}
_DISTRO_RUNTIMES = ("libhsa-runtime64-1", "rocm-runtime")
_DISTRO_NAMES = re.compile(
    r"(lib|python3-)?(roc[mtp]|roc(blas|fft|rand|solver|sparse|alution|decode|jpeg|wmma)|rccl"
    r"|hip(cc|ify|blas|cub|fft|rand|solver|sparse|rtc)|amdhip|hsa|amd-?smi|amd-comgr|miopen)"
)
# amd-smi only recommends these, and does not start without them.
_NEEDED_TO_START = ("libdrm-amdgpu-dev", "libdrm-amdgpu-devel", "python3-yaml", "python3-pyyaml")


def _is_by_amd(package: Package) -> bool:
    """Some of AMD's packages name no maker. One that gives another's address is not AMD's."""
    if re.search(r"amd\.com|Advanced Micro Devices", package.maker):
        return True
    return "@" not in package.maker and "rocm-core" in f"{package.name} {package.requires}"


def amd_release(package: Package) -> Version | None:
    """The release of a ROCm package from AMD; None for any other package."""
    if package.name.startswith("amdrocm"):
        # Add-ons such as amdrocm7-rvs name a major release, and have versions of their own.
        version = (
            None if re.match(r"amdrocm\d+-", package.name) else leading_version(package.version)
        )
        return version if version and version.is_core_sdk else None
    code = re.search(r"\.([3-9]\d{4})-", package.version)
    if code and "amdgpu" not in package.name and _is_by_amd(package):
        return Version.from_code(code[1])
    return None


def plain_name(package: Package) -> str:
    """rocblas for rocblas6.4.3, its multi-version twin, which owns the same files."""
    return package.name.removesuffix(str(amd_release(package) or ""))


def is_graphics(package: Package) -> bool:
    """libdrm-amdgpu and its kin, which follow ROCm but have releases of their own."""
    is_tool = package.name.startswith((DRIVER, "amdgpu-install"))
    coded = re.search(r"\.([3-9]\d{4}|0[7-9]\d{6})-", package.version) is not None
    return "amdgpu" in package.name and not is_tool and coded and _is_by_amd(package)


def is_amds(package: Package) -> bool:
    """Part of AMD's ROCm, graphics libraries or driver, and so safe to purge and reinstall."""
    return bool(amd_release(package)) or is_graphics(package) or package.name in DRIVER_PACKAGES


def is_rocms(package: Package) -> bool:
    """AMD's, or the distribution's build of ROCm. No other package is ever removed."""
    return is_amds(package) or package.name == COMPAT_PACKAGE or _is_distros(package)


def _is_distros(package: Package) -> bool:
    return not is_amds(package) and _DISTRO_NAMES.match(package.name) is not None


def installed_releases(packages: Iterable[Package]) -> list[Version]:
    """AMD's, or where there is none, the distribution's."""
    packages = list(packages)
    amds = set(filter(None, map(amd_release, packages)))
    distros = (leading_version(p.version) for p in packages if p.name == "rocminfo")
    return sorted(amds or set(filter(None, distros)))


def name_suffix(target: Target, installed: Sequence[Package]) -> str:
    """The release, where AMD's multi-version packages are in use. A host keeps its kind."""
    pin = target.settings.version
    if pin is None or pin.is_core_sdk or target.settings.distro:
        return ""
    if target.settings.side_by_side:
        return str(pin)
    cores = [p for p in installed if amd_release(p) and plain_name(p) == "rocm-core"]
    at_pin = [core for core in cores if amd_release(core) == pin]
    if not at_pin and any(name.endswith(str(pin)) for name in target.settings.packages):
        return str(pin)
    names = {core.name for core in at_pin or cores}
    return str(pin) if names and "rocm-core" not in names else ""


def lacking(names: Iterable[str], installed: Sequence[Package]) -> list[str]:
    """Those that are there under neither of their names."""
    twins = [package._replace(name=plain_name(package)) for package in installed]
    return missing_packages(names, [*installed, *twins])


def needed_to_start(packages: Iterable[Package]) -> list[str]:
    tools = (p for p in packages if amd_release(p) and re.match("amd-smi|amdrocm-amdsmi", p.name))
    recommended = {name for tool in tools for name in relation_names(tool.recommends)}
    return [name for name in _NEEDED_TO_START if name in recommended]


def unasked_needs(target: Target, packages: Sequence[Package]) -> list[str]:
    """What AMD's packages do not work without, and do not depend on."""
    compiles = any(amd_release(p) and plain_name(p) in ("hipcc", "hip-dev") for p in packages)
    # clang takes the newest GCC's folder. There that is often 12's, which has no C++ headers.
    is_jammy = (target.platform.distribution, target.platform.major) == ("ubuntu", 22)
    return needed_to_start(packages) + ["libstdc++-12-dev"] * (compiles and is_jammy)


def shadowing_tools(installed: Iterable[Package], target: Target) -> list[Package]:
    """The distribution's, on a host that is pinned to AMD's."""
    if target.settings.distro or not target.settings.version:
        return []
    return [p for p in installed if p.name in DISTRO_TOOLS and not is_amds(p)]


def is_single_version(package: Package, target: Target) -> bool:
    """A plain classic package, which AMD rules out beside multi-version ones."""
    release = amd_release(package) if target.settings.side_by_side else None
    return release is not None and not release.is_core_sdk and plain_name(package) == package.name


def seen_by(member: Target, packages: Iterable[Package]) -> list[Package]:
    """All but those of the other releases that stay beside it."""
    others = set(member.settings.keep_versions) - {member.settings.version}
    return [package for package in packages if not others or amd_release(package) not in others]


def own_packages(member: Target, packages: Iterable[Package]) -> list[Package]:
    """Those of its release, and those of none."""
    return [p for p in packages if amd_release(p) in (None, member.settings.version)]


def is_off_pin(package: Package, target: Target) -> bool:
    release, pin = amd_release(package), target.settings.version
    if release:
        is_wanted = release == pin or release in target.settings.keep_versions
        return target.settings.distro or not is_wanted or is_single_version(package, target)
    if package.name == COMPAT_PACKAGE:
        return pin is None or target.settings.distro
    if not target.settings.distro:
        if target.settings.adopt and shadowing_tools([package], target):
            return True
        if pin is None or pin.is_core_sdk:
            return False
        return package.name in _CLASHING or (package.name == "hipcc" and pin >= (6, 0))
    if pin is None:
        return package.name in (*target.packages, *_DISTRO_RUNTIMES) and _is_distros(package)
    upstream = leading_version(package.version)
    if package.name in _DISTRO_RUNTIMES:
        return upstream is None or upstream.series != pin.series
    return package.name in target.anchors and upstream != pin


def stale_packages(installed: Sequence[Package], target: Target, *, gutted: bool) -> list[Package]:
    """What must be replaced or go. `gutted`: the release's files are not where they belong."""
    broken = with_unmet_needs(filter(amd_release, installed), installed)
    return [
        package
        for package in installed
        if is_off_pin(package, target)
        or package in broken
        or (gutted and amd_release(package))
        or (not package.intact and _is_ours_to_mend(package, target))
    ]


def _is_ours_to_mend(package: Package, target: Target) -> bool:
    if target.settings.distro:
        return _is_distros(package) and not target.settings.absent
    return bool(amd_release(package)) or is_graphics(package)
