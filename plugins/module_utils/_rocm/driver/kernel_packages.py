"""The distribution's packages that the driver needs, for the running kernel and for later ones."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from ..._base.errors import GpuError
from ..._system.packages import Package, missing_packages
from ..catalog.target import Target
from ..packages.manager import Request
from . import amdgpu

Versions = Callable[[str], list[str]]  # those that the repositories have of a package

_MATCHED = "kernel-devel-matched"
_EXTRA = "linux-modules-extra"
_UPDATE = (
    "Update the kernel and reboot, or enable a repository that has this kernel's packages: Rocky "
    "and AlmaLinux move a past minor release to their vault. ROCm was left as it was."
)


def belongs_to_kernel(package: Package) -> bool:
    return package.name.startswith(("linux-headers-", _EXTRA, "kernel-devel", "kernel-modules"))


def missing_modules(target: Target, installed: Sequence[Package]) -> list[str]:
    """The package without which amdgpu cannot load. Found without a package index."""
    kernel = amdgpu.running_kernel()
    if target.driver:
        # AMD's module needs others, which Ubuntu ships beside its own amdgpu.
        own = f"/lib/modules/{kernel}/kernel/drivers/gpu/drm/amd/amdgpu"
        is_ubuntus = not missing_packages([f"linux-modules-{kernel}"], installed)
        lacks = is_ubuntus and not amdgpu.is_loaded() and not os.path.isdir(own)
    else:
        lacks = amdgpu.lacks_module(kernel)
    package = amdgpu.modules_package(target.platform, kernel)
    return missing_packages([package], installed) if package and lacks else []


def missing_metapackages(kind: str, installed: Sequence[Package]) -> dict[str, str]:
    """Those that would bring `kind` with each later kernel, at the version of the image's own.

    A newer one would bring a kernel that nobody asked for.
    """
    metas = {
        package.name.replace("linux-image", kind): package.version
        for package in installed
        if re.fullmatch(r"linux-image-[a-z].*(?<!-dbg)", package.name)
        and re.search(r"linux-image-\d", package.requires)
        and kind not in package.requires
    }
    return {name: metas[name] for name in missing_packages(metas, installed)}


def request(
    target: Target, installed: Sequence[Package], versions: Versions, *, with_driver: bool
) -> Request:
    """`with_driver`: AMD's driver is about to be installed."""
    platform, kernel = target.platform, amdgpu.running_kernel()
    names = missing_modules(target, installed)
    modules = amdgpu.modules_package(platform, kernel)
    if with_driver and modules and versions(modules):
        names.append(modules)
    if target.driver and (headers := amdgpu.headers_package(platform, kernel)):
        names.append(headers)
    if platform.manager == "dnf":
        if gone := [name for name in names if not versions(name)]:
            raise GpuError(f"No repository has {' or '.join(gone)}. {_UPDATE}")
        # dkms needs one, and dnf would take the newest, with the kernel-core of its version.
        matched = f"{_MATCHED}-{kernel}"
        if target.driver and missing_packages([_MATCHED], installed) and versions(matched):
            names.append(matched)
    metas = missing_metapackages("linux-headers", installed) if target.driver else {}
    if modules and (modules in names or not missing_packages([modules], installed)):
        metas.update(missing_metapackages(_EXTRA, installed))
    return {
        **dict.fromkeys(missing_packages(names, installed)),
        **{name: version for name, version in metas.items() if version in versions(name)},
    }


def refuse_half_a_kernel(arriving: Sequence[Package]) -> None:
    """It would boot next, without the modules for the host's network or GPUs."""
    versions = {package.name: package.version for package in arriving}
    if "kernel-core" in versions and _MATCHED in versions:
        raise GpuError(
            f"dnf would install kernel-core {versions['kernel-core']}, a part of another kernel, "
            f"as no repository has {_MATCHED}-{amdgpu.running_kernel()}. {_UPDATE}"
        )
