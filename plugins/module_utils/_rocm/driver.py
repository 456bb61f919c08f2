"""The kernel driver: AMD's DKMS build, what keeps it from loading, and whether a reboot is due."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from glob import glob
from typing import Any

from .._commands import attempt
from .._errors import GpuError
from .._files import read_file
from .._hardware import sysfs
from .._packages import Package
from .plan import Plan
from .version import Version, leading_version

# Driver, and the first kernel on which its build is reported to fail.
_KNOWN_BUILD_FAILURES = {"6.2": (6, 8, 0, 45), "6.4.1": (6, 14)}
_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_MODPROBE_FOLDERS = ("/etc/modprobe.d", "/run/modprobe.d", "/usr/lib/modprobe.d")
_BLACKLIST_LINE = re.compile(r"^\s*(blacklist\s+amdgpu|install\s+amdgpu\s+\S*(true|false))\b", re.M)
_BLACKLIST_PARAMETER = re.compile(r"\S*blacklist=(\S*,)?amdgpu\b")


def running_kernel() -> str:
    return os.uname().release


def is_at_release(package: Package, folder: str) -> bool:
    """Driver 6.2.4 has 60204 in its package version, and 30.10.2 has 30100200."""
    version = leading_version(folder) or Version(0, 0)
    return re.search(rf"\.{version.code}(\d\d)?-", package.version) is not None


def headers_package(plan: Plan, kernel: str) -> str | None:
    if os.path.exists(f"/lib/modules/{kernel}/build"):
        return None
    return f"{'linux-headers' if plan.platform.manager == 'apt' else 'kernel-devel'}-{kernel}"


def refuse_known_failure(folder: str, kernel: str) -> None:
    first_bad = _KNOWN_BUILD_FAILURES.get(folder)
    if first_bad and tuple(map(int, re.findall(r"\d+", kernel))) >= first_bad:
        raise GpuError(
            f"AMD's driver {folder} does not build for kernel {kernel}. Use rocm_driver: kernel, "
            "pin a later release, or name a later driver for this one in rocm_releases."
        )


def is_built(kernel: str) -> bool:
    status = attempt("dkms", "status", "-m", "amdgpu", "-k", kernel).stdout
    return re.search(rf", {re.escape(kernel)}, \S+: installed", status) is not None


def build_log() -> str:
    logs = glob("/var/lib/dkms/amdgpu/*/build/make.log")
    if not logs:
        return ""
    newest = max(logs, key=os.path.getmtime)
    return "\n".join([f"The end of {newest}:", *(read_file(newest) or "").splitlines()[-40:]])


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


def obstacles(sysroot: str, gpus: Iterable[Mapping[str, Any]], *, dkms: bool) -> list[str]:
    """Reported and never changed: each of these is usually deliberate."""
    notes = []
    if dkms and (sysfs.read_bytes(os.path.join(sysroot, _SECURE_BOOT)) or b"").endswith(b"\1"):
        notes.append("Secure Boot is on: the DKMS module loads only if its key is enrolled.")
    files = sorted(path for folder in _MODPROBE_FOLDERS for path in glob(f"{folder}/*.conf"))
    places = [path for path in files if _BLACKLIST_LINE.search(sysfs.read_text(path) or "")]
    if _BLACKLIST_PARAMETER.search(sysfs.read_text(os.path.join(sysroot, "proc/cmdline")) or ""):
        places.append("the kernel command line")
    if places:
        notes.append(f"amdgpu is blacklisted in {' and '.join(places)}; lift that or load it late.")
    if bound := [gpu["address"] for gpu in gpus if gpu["driver"] == "vfio-pci"]:
        notes.append(f"vfio-pci holds {', '.join(bound)}; ROCm needs them bound to amdgpu.")
    return notes


def firmware_package(plan: Plan) -> str | None:
    """The package to install, if the kernel's own driver would find no firmware."""
    if plan.driver or not plan.settings.firmware or sysfs.list_names("/lib/firmware/amdgpu"):
        return None
    return "firmware-amd-graphics" if plan.platform.distribution == "debian" else "linux-firmware"


def refuse_if_busy(plan: Plan) -> None:
    if plan.settings.allow_busy_gpu:
        return
    users = [
        f"{sysfs.read_line(f'/proc/{pid}/comm') or 'a process'} (pid {pid})"
        for pid in sorted(filter(str.isdigit, sysfs.list_names("/proc")), key=int)
        if any(
            sysfs.link_name(f"/proc/{pid}/fd/{fd}") == "kfd"
            and os.path.realpath(f"/proc/{pid}/fd/{fd}") == "/dev/kfd"
            for fd in sysfs.list_names(f"/proc/{pid}/fd")
        )
    ]
    if users:
        raise GpuError(
            f"/dev/kfd is in use by {', '.join(users)}. Drain the host, or set rocm_allow_busy_gpu."
        )
