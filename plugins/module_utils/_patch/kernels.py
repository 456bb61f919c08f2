"""The installed kernels, and whether one would come up with its amdgpu."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from glob import glob
from pathlib import Path

from .._base.errors import GpuError
from .._rocm.driver import amdgpu
from .._rocm.driver.kernels import in_version_order
from .._system import installer, sysfs
from .._system.commands import attempt, has, run
from .._system.files import read_file
from .._system.platform import read_platform

BOOT, MODULES, DKMS = "/boot", "/lib/modules", "/var/lib/dkms/amdgpu"
_EFI = "/sys/firmware/efi"


def newest() -> str | None:
    releases = (path.partition("/vmlinuz-")[2] for path in glob(f"{BOOT}/vmlinuz-*"))
    return next(reversed(in_version_order(each for each in releases if "rescue" not in each)), None)


def why_unfit(kernel: str, *, thorough: bool = False) -> str | None:
    """Unless `thorough`, a program runs only for a DKMS module under Secure Boot."""
    index = read_file(f"{MODULES}/{kernel}/modules.dep")
    if index is None or not os.path.exists(f"{BOOT}/vmlinuz-{kernel}"):
        return f"Kernel {kernel} is only half installed. Install it again."
    found = re.search(r"^(\S*/amdgpu\.ko[.\w]*):", index, re.M)
    path = found[1] if found else ""
    if _has_dkms():
        if not path.startswith(("updates/", "extra/")) or (thorough and not _is_installed(kernel)):
            return f"Kernel {kernel} has no amdgpu from DKMS. {_dkms_remedy(kernel)}"
        if _has_secure_boot() and (cause := _why_untrusted(kernel)):
            return f"Under Secure Boot, kernel {kernel} would not load its amdgpu. {cause}"
    elif amdgpu.is_loaded() and not (path or _is_built_in(kernel)):
        package = amdgpu.modules_package(read_platform(), kernel) or "a kernel that has it"
        return f"Kernel {kernel} has no amdgpu module. Install {package}."
    if _has_initramfs(amdgpu.running_kernel()) and not _has_initramfs(kernel):
        return f"Kernel {kernel} has no initramfs. Make room in {BOOT}, and install it again."
    return None


def supply_driver(kernel: str) -> None:
    """What a kernel's hooks pass over in silence. `why_unfit` tells whether it has helped."""
    platform = read_platform()
    with suppress(GpuError):
        if _has_dkms() and not _is_installed(kernel):
            if headers := amdgpu.headers_package(platform, kernel):
                installer.install([headers])
            version = in_version_order(_dkms_versions())[-1]
            run("dkms", "install", "--force", f"amdgpu/{version}", "-k", kernel)
        elif why_unfit(kernel) and (package := amdgpu.modules_package(platform, kernel)):
            installer.install([package])
        else:
            return
        if has("update-initramfs"):
            run("update-initramfs", "-u", "-k", kernel)
        else:
            run("dracut", "--force", "--kver", kernel)


def _dkms_versions() -> list[str]:
    return [name for name in sysfs.list_names(DKMS) if os.path.exists(f"{DKMS}/{name}/source")]


def _has_dkms() -> bool:
    return bool(_dkms_versions())


def _is_installed(kernel: str) -> bool:
    """A note of differences, and a module borrowed from another kernel, do not count."""
    status = attempt("dkms", "status", "-m", "amdgpu", "-k", kernel).stdout
    line = rf", {re.escape(kernel)}, \S+: installed( \(original.modules? exists?\))?$"
    return re.search(line, status, re.M | re.I) is not None


def _dkms_remedy(kernel: str) -> str:
    if headers := amdgpu.headers_package(read_platform(), kernel):
        return f"Its headers are missing: install {headers}."
    for log in glob(f"{DKMS}/*/build/make.log"):
        with suppress(PermissionError):
            if kernel in (text := read_file(log) or ""):
                error = re.search(r"\b(?:fatal )?error: .*", text)
                said = f" ({error[0]})" if error else ""
                return (
                    f"Its build failed{said}: see {log}. Use a later driver, or remove the kernel."
                )
    return f"Run: dkms autoinstall -k {kernel}"


def _is_built_in(kernel: str) -> bool:
    return "/amdgpu.ko" in (read_file(f"{MODULES}/{kernel}/modules.builtin") or "")


def _has_initramfs(kernel: str) -> bool:
    paths = (f"{BOOT}/initrd.img-{kernel}", f"{BOOT}/initramfs-{kernel}.img")
    return any(os.path.exists(path) and os.path.getsize(path) for path in paths)


def _has_secure_boot() -> bool:
    """With MokSBStateRT, shim has been told not to enforce it."""
    return _variable("SecureBoot").endswith(b"\1") and not _variable("MokSBStateRT").endswith(b"\1")


def _why_untrusted(kernel: str) -> str | None:
    """modinfo gives the serial number of the certificate, which the firmware keeps as DER."""
    key = attempt("modinfo", "-k", kernel, "--field", "sig_key", "amdgpu").stdout
    if not (serial := sysfs.parse_int(re.sub(r"[\s:]", "", key), 16)):
        return "It is not signed. Give DKMS a signing key, and build it again."
    size = serial.bit_length() // 8 + 1
    if bytes([2, size]) + serial.to_bytes(size, "big") in _variable("MokListRT") + _variable("db"):
        return None
    return "Its key is not enrolled. Enrol DKMS's key with mokutil --import."


def _variable(name: str) -> bytes:
    """shim hands the kernel a second copy, as the firmware's may be cut short."""
    for path in (*glob(f"{_EFI}/mok-variables/{name}"), *glob(f"{_EFI}/efivars/{name}-*")):
        with suppress(OSError):
            return Path(path).read_bytes()
    return b""
