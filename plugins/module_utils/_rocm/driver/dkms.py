"""Change AMD's DKMS driver, such that a build that fails leaves the earlier driver in place."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from glob import glob

from ..._base.errors import GpuError
from ..._system.commands import attempt, has, run
from ..._system.files import ManagedFile, read_file, write_file
from ..._system.packages import Package, installed_packages
from ..catalog.target import Target
from ..packages.installed import DRIVER, DRIVER_PACKAGES
from ..packages.manager import Manager
from . import amdgpu

# The package writes this when its build fails. No driver at all would load at the next boot.
_BLACKLIST = "/etc/modprobe.d/blacklist-amdgpu.conf"


def install_driver(manager: Manager, target: Target, arriving: Sequence[Package]) -> None:
    """With nothing `arriving`, the installed driver is built for the running kernel."""
    kernel, present = amdgpu.running_kernel(), _installed(target)
    whole = all(package.intact for package in present)
    works = whole and any(amdgpu.is_built(p, kernel) for p in present if p.name == DRIVER)
    # Beside a package that is half installed, the file is that of an earlier failure.
    blacklist = read_file(_BLACKLIST) if whole else None
    new = next(package for package in (*arriving, *present) if package.name == DRIVER)
    try:
        if arriving:
            manager.try_driver(arriving, present if works else [])
            # rpm ignores a script that fails. A trial must not displace the working module.
            if not amdgpu.is_built(new, kernel, "built|installed"):
                run("dkms", "build", amdgpu.dkms_module(new) or "amdgpu", "-k", kernel)
            manager.keep_driver(arriving)
        _install_module(new, kernel)
    except GpuError as error:
        log = _build_log(new) or str(error)
        outcome = _revert(manager, target, arriving) if arriving else ""
        _restore_blacklist(blacklist)
        _rebuild_initramfs()
        raise GpuError(
            f"AMD's driver {target.driver} did not build for kernel {kernel}. {outcome}"
            f"Use rocm_driver: kernel, or a release that supports this kernel.\n{log}"
        ) from None
    if blacklist is None and os.path.exists(_BLACKLIST):  # the package's own attempt had failed
        _restore_blacklist(None)
        _rebuild_initramfs()


def _installed(target: Target) -> list[Package]:
    return [p for p in installed_packages(target.platform.manager) if p.name in DRIVER_PACKAGES]


def _install_module(package: Package, kernel: str) -> None:
    module = amdgpu.dkms_module(package) or "amdgpu"
    # Asked to go back a version, DKMS keeps the newer file and lists the older one as installed.
    if amdgpu.is_built(package, kernel, "installed.*Diff"):
        run("dkms", "uninstall", module, "-k", kernel)
    elif amdgpu.is_built(package, kernel):
        return
    run("dkms", "install", "--force", module, "-k", kernel)
    if not amdgpu.is_built(package, kernel):
        raise GpuError("dkms status does not list it as installed.")
    _rebuild_initramfs(kernel)


def _revert(manager: Manager, target: Target, arriving: Sequence[Package]) -> str:
    """Left in place, the new package would fail every later install and kernel update."""
    kernel = amdgpu.running_kernel()
    try:
        manager.revert_driver(arriving)
        for earlier in (package for package in _installed(target) if package.name == DRIVER):
            _install_module(earlier, kernel)
            return f"The earlier driver, {earlier.version}, is back. "
    except GpuError:
        manager.remove(_installed(target))
    return "It was removed, and the next boot uses the kernel's own. "


def _build_log(package: Package) -> str:
    logs = glob(f"/var/lib/dkms/{amdgpu.dkms_module(package)}/build/make.log")
    if not logs:
        return ""
    return "\n".join([f"The end of {logs[0]}:", *(read_file(logs[0]) or "").splitlines()[-40:]])


def _restore_blacklist(text: str | None) -> None:
    if text is None:
        with suppress(FileNotFoundError):
            os.unlink(_BLACKLIST)
    elif read_file(_BLACKLIST) != text:
        write_file(ManagedFile(_BLACKLIST, text))


def _rebuild_initramfs(kernel: str | None = None) -> None:
    """It holds copies of the module and of the blacklist. By default, for every kernel."""
    if has("update-initramfs"):
        attempt("update-initramfs", "-u", "-k", kernel or "all")
    else:
        attempt("dracut", "--force", *(("--kver", kernel) if kernel else ("--regenerate-all",)))
