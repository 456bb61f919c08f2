"""The kernel driver as it is: built, loaded, in use, or kept from loading."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from glob import glob
from typing import Any

from ..._base.errors import GpuError
from ..._base.plan import Impact
from ..._maintenance import guard
from ..._system import sysfs
from ..._system.commands import attempt
from ..._system.files import read_file
from ..._system.packages import Package
from ..._system.platform import Platform
from ..catalog.target import Target
from ..catalog.version import Version, leading_version

Gpus = Sequence[Mapping[str, Any]]

BUSY_REMEDY = "Drain the host, run site.yml with gpu_drain, or set rocm_allow_busy_gpu."

# Driver, and the first kernel on which its build is reported to fail.
_KNOWN_BUILD_FAILURES = {
    "6.2": (6, 8, 0, 45),
    "6.4.1": (6, 14),
    "6.4.2": (6, 15, 8),
    "30.30.1": (7, 0),
    "30.30.4": (7, 0),
}
# The first Linux whose own amdgpu drives a gfx target.
_FIRST_KERNEL = {"gfx942": (6, 4)}
_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_MODPROBE_FOLDERS = ("/etc/modprobe.d", "/run/modprobe.d", "/usr/lib/modprobe.d")
_NO_MODESET = ("nomodeset", "amdgpu.modeset=0")
_BLACKLIST_LINE = re.compile(r"^\s*(blacklist\s+amdgpu|install\s+amdgpu\s+\S*(true|false))\b", re.M)
_BLACKLIST_PARAMETER = re.compile(r"\S*blacklist=(\S*,)?amdgpu\b")


def running_kernel() -> str:
    return os.uname().release


def has_code_of(version: str, folder: str) -> bool:
    """Driver 6.2.4 has 60204 in its version, and 30.10.2 has 30100200. Newer RPMs have none."""
    release = leading_version(folder) or Version(0, 0)
    return re.search(rf"\.{release.code}(\d\d)?-", version) is not None


def headers_package(platform: Platform, kernel: str) -> str | None:
    if os.path.exists(f"/lib/modules/{kernel}/build"):
        return None
    return f"{'linux-headers' if platform.manager == 'apt' else 'kernel-devel'}-{kernel}"


def modules_package(platform: Platform, kernel: str) -> str | None:
    """Cloud and minimal systems leave out the package with amdgpu, and with what it needs."""
    if platform.distribution == "debian":
        return None
    return f"{'linux-modules-extra' if platform.manager == 'apt' else 'kernel-modules'}-{kernel}"


def lacks_module(kernel: str) -> bool:
    """False where the kernel's modules are not to be seen at all, as in a container."""
    if is_loaded():
        return False
    index = read_file(f"/lib/modules/{kernel}/modules.dep")
    return index is not None and "/amdgpu.ko" not in index


def is_loaded() -> bool:
    return os.path.isdir("/sys/module/amdgpu")


def refuse_known_failure(folder: str, kernel: str) -> None:
    first_bad = _KNOWN_BUILD_FAILURES.get(folder)
    if first_bad and tuple(map(int, re.findall(r"\d+", kernel))) >= first_bad:
        remedy = "" if kernel == running_kernel() else "It is not running, so you can remove it. "
        raise GpuError(
            f"AMD's driver {folder} does not build for kernel {kernel}. {remedy}"
            "Use rocm_driver: kernel, pin a later release, or name a later driver for this one in "
            "rocm_releases."
        )


def dkms_module(package: Package) -> str | None:
    """DKMS's name for the package's source. The two versions share only the build number."""
    build = re.search(r"-(\d+)", package.version)
    folders = sorted(glob(f"/usr/src/amdgpu-*-{build[1]}*")) if build else []
    return os.path.basename(folders[0]).replace("-", "/", 1) if folders else None


def is_built(package: Package, kernel: str, state: str = "installed") -> bool:
    module = dkms_module(package)
    status = attempt("dkms", "status", module, "-k", kernel).stdout if module else ""
    return re.search(rf", {re.escape(kernel)}, \S+: ({state})", status) is not None


def is_outdated(*, dkms: bool) -> bool:
    """Whether the kernel runs another amdgpu than the one that it would load now."""
    loaded = sysfs.read_line("/sys/module/amdgpu/version")  # the kernel's own has none
    if not (dkms or loaded):
        return False
    on_disk = attempt("modinfo", "--field", "version", "amdgpu")
    if on_disk.rc:
        return False
    checksum = attempt("modinfo", "--field", "srcversion", "amdgpu").stdout.strip()
    running = (loaded or "", sysfs.read_line("/sys/module/amdgpu/srcversion") or "")
    return running != (on_disk.stdout.strip(), checksum)


def changed_since_boot(kernel: str) -> bool:
    """If not, a reboot has been tried already, and another would only repeat at every run."""
    booted = sysfs.parse_int(sysfs.read_pairs("/proc/stat").get("btime")) or 0
    index = f"/lib/modules/{kernel}/modules.dep"
    return os.path.exists(index) and os.path.getmtime(index) > booted


def obstacles(sysroot: str, *, dkms: bool) -> list[str]:
    """What keeps amdgpu from loading. Reported and never changed, being usually deliberate."""
    notes = []
    if dkms and (sysfs.read_bytes(os.path.join(sysroot, _SECURE_BOOT)) or b"").endswith(b"\1"):
        notes.append("Secure Boot is on: the DKMS module loads only if its key is enrolled.")
    if places := blacklists(sysroot):
        notes.append(f"amdgpu is blacklisted in {' and '.join(places)}; lift that or load it late.")
    for switch in (w for w in _command_line(sysroot).split() if w in _NO_MODESET):
        notes.append(f"The kernel command line has {switch}, which stops amdgpu; take it out.")
    return notes


def blacklists(sysroot: str) -> list[str]:
    """The places that have one. A site that loads the driver late has set it on purpose."""
    files = sorted(path for folder in _MODPROBE_FOLDERS for path in glob(f"{folder}/*.conf"))
    places = [path for path in files if _BLACKLIST_LINE.search(sysfs.read_text(path) or "")]
    is_given = _BLACKLIST_PARAMETER.search(_command_line(sysroot))
    return [*places, *["the kernel command line"] * bool(is_given)]


def _command_line(sysroot: str) -> str:
    return sysfs.read_text(os.path.join(sysroot, "proc/cmdline")) or ""


def why_unbound(platform: Platform, sysroot: str, *, dkms: bool, gpus: Gpus = ()) -> list[str]:
    """Each cause that applies, or else where to look."""
    kernel, causes = running_kernel(), obstacles(sysroot, dkms=dkms)
    first = max((_FIRST_KERNEL.get(gpu["gfx_target"], (0, 0)) for gpu in gpus), default=(0, 0))
    # EL's kernels have newer drivers than their numbers say.
    if not dkms and platform.manager == "apt" and (leading_version(kernel) or first) < first:
        causes.append(
            f"The amdgpu of kernel {kernel} is too old for them: set rocm_driver: dkms, or boot "
            f"Linux {first[0]}.{first[1]} or later."
        )
    elif lacks_module(kernel):
        package = modules_package(platform, kernel) or "linux-image-amd64, and boot it"
        causes.append(f"Kernel {kernel} has no amdgpu module: install {package}.")
    elif lacks_firmware() and not causes:
        causes.append(f"There is no GPU firmware: install {firmware_package(platform)}.")
    if is_loaded() and not causes:
        return ["amdgpu is loaded and did not take them: see dmesg, or use a newer driver."]
    return causes or ["amdgpu is not loaded: run modprobe amdgpu, and see dmesg."]


def lacks_firmware() -> bool:
    folders = ("/lib/firmware/amdgpu", "/lib/firmware/updates/amdgpu")
    return not any(map(sysfs.list_names, folders))


def firmware_package(platform: Platform) -> str:
    if platform.manager == "dnf" and platform.major >= 10:
        return "amd-gpu-firmware"
    return "firmware-amd-graphics" if platform.distribution == "debian" else "linux-firmware"


def wants_firmware(target: Target) -> bool:
    """AMD's driver brings its own."""
    return not target.driver and target.settings.firmware and lacks_firmware()


def refuse_if_busy(target: Target, impact: Impact = Impact.GPU) -> None:
    guard.refuse_if_busy(impact, allowed=target.settings.allow_busy_gpu, remedy=BUSY_REMEDY)
