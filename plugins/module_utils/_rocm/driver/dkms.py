"""Change AMD's DKMS driver, such that a build that fails leaves the earlier driver in place."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from glob import glob
from pathlib import Path

from ..._base.errors import GpuError
from ..._base.plan import Action
from ..._system.commands import attempt, has, run
from ..._system.files import ManagedFile, read_file, write_file
from ..._system.packages import Package, installed_packages
from ..._system.platform import read_platform
from ..catalog.target import Target
from ..packages.installed import DRIVER, DRIVER_PACKAGES
from ..packages.manager import Manager
from . import amdgpu, kernels

# The package writes this when its build fails. No driver at all would load at the next boot.
_BLACKLIST = "/etc/modprobe.d/blacklist-amdgpu.conf"


def install_for_kernel(manager: Manager, packages: Sequence[Package], by_hand: set[str]) -> None:
    """New headers have the present driver built, which may be the very one that has to go."""
    _despite_builds(partial(manager.install, packages, by_hand), packages, but_for=[])


def install_driver(manager: Manager, target: Target, arriving: Sequence[Package]) -> list[str]:
    """Returns notices. With nothing `arriving`, the installed driver is built where it is not.

    It must build for the running kernel, and for a newer one only if the earlier driver had.
    """
    running, present = amdgpu.running_kernel(), _installed(target)
    both = [running, *filter(kernels.has_headers, filter(None, [kernels.newer_kernel()]))]
    served = [k for k in both if any(amdgpu.is_built(p, k) for p in present if p.name == DRIVER)]
    # A build that failed for another kernel leaves a driver that works half installed.
    works = running in served and all(p.intact for p in present if p.name != DRIVER)
    # Beside a package that is half installed, the file is that of an earlier failure.
    blacklist = read_file(_BLACKLIST) if all(package.intact for package in present) else None
    new = next(package for package in (*arriving, *present) if package.name == DRIVER)
    kernel, built, notices = running, [], []
    try:
        if arriving:
            trial = partial(manager.try_driver, arriving, present if works else [])
            _despite_builds(trial, arriving, but_for=[running])
        for kernel in both:
            try:
                _build(new, kernel)
                built.append(kernel)
            except GpuError as error:
                if kernel == running or (works and kernel in served):
                    raise
                notices.append(f"{_failure(target, kernel)}\n{_build_log(new) or error}")
        if arriving:
            manager.keep_driver(arriving)
        kernel = running
        _install_module(new, running)
    except GpuError as error:
        log = _build_log(new) or str(error)
        outcome = _revert(manager, target, arriving, present, served) if arriving else ""
        _restore_blacklist(blacklist)
        _rebuild_initramfs()
        remedy = "Use rocm_driver: kernel" if kernel == running else "Remove that kernel"
        raise GpuError(
            f"{_failure(target, kernel)} {outcome}{remedy}, or pin a release that supports it."
            f"\n{log}"
        ) from None
    if read_file(_BLACKLIST) != blacklist:  # the package's own attempt had failed
        _restore_blacklist(blacklist)
        _rebuild_initramfs()
    for newer in built[1:]:  # Last, as the earlier driver can no longer come back.
        _install_module(new, newer)
    return notices


def _failure(target: Target, kernel: str) -> str:
    which = "" if kernel == amdgpu.running_kernel() else ", which is installed and not running"
    return f"AMD's driver {target.driver} did not build for kernel {kernel}{which}."


def _despite_builds(step: Action, packages: Sequence[Package], but_for: Sequence[str]) -> None:
    """A build that fails for any kernel fails dpkg, now and at every later install."""
    try:
        step()
    except GpuError:
        if read_platform().manager != "apt":  # rpm ignores a script that fails
            raise
        kernels.configure_building_only_for(but_for)
        whole = {(p.name, p.version) for p in installed_packages("apt") if p.intact}
        if not whole.issuperset((package.name, package.version) for package in packages):
            raise


def _build(package: Package, kernel: str) -> None:
    """Without installing it, as a trial must not displace the working module."""
    if not amdgpu.is_built(package, kernel, "built|installed"):
        run("dkms", "build", amdgpu.dkms_module(package) or "amdgpu", "-k", kernel)


def _installed(target: Target) -> list[Package]:
    return [p for p in installed_packages(target.platform.manager) if p.name in DRIVER_PACKAGES]


def _install_module(package: Package, kernel: str) -> None:
    module = amdgpu.dkms_module(package) or "amdgpu"
    # Asked to go back a version, DKMS keeps the newer file and lists the older one as installed.
    differs = amdgpu.is_built(package, kernel, "installed.*Diff")
    if amdgpu.is_built(package, kernel) and not differs:
        return
    # It would take that file for the kernel's own, and put it back later in place of another.
    for name in map(os.path.basename, glob(f"/var/lib/dkms/{module}/{kernel}/*/module/*.ko*")):
        for folder in ("extra", "updates/dkms"):
            Path(f"/lib/modules/{kernel}/{folder}/{name}").unlink(missing_ok=True)
    if differs:
        run("dkms", "uninstall", module, "-k", kernel)
    run("dkms", "install", "--force", module, "-k", kernel)
    if not amdgpu.is_built(package, kernel):
        raise GpuError("dkms status does not list it as installed.")
    _rebuild_initramfs(kernel)


def _revert(
    manager: Manager,
    target: Target,
    arriving: Sequence[Package],
    before: Sequence[Package],
    served: Sequence[str],
) -> str:
    """Left in place, the new package would fail every later install and kernel update."""
    running = amdgpu.running_kernel()
    with suppress(GpuError):
        _despite_builds(partial(manager.revert_driver, arriving), before, but_for=[running])
    for earlier in (package for package in _installed(target) if package.name == DRIVER):
        for kernel in dict.fromkeys((running, *served)):
            with suppress(GpuError):
                _install_module(earlier, kernel)
        if amdgpu.is_built(earlier, running):
            return f"The earlier driver, {earlier.version}, is back. "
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
