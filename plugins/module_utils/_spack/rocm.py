"""AMD's installed ROCm as external packages, under the names of spack/spack-packages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._hardware.count import counted_gpus
from .._system.active_rocm import active_rocm

VARIANT = "amdgpu_target"
COMPILER = "llvm-amdgpu"

# What shows that a package is there to build against. A runtime alone has no headers.
_TOOLS = {
    "amdsmi": "include/amd_smi",
    "comgr": "include/amd_comgr",
    "hip": "include/hip",
    "hipblas-common": "include/hipblas-common",
    "hipcc": "bin/hipcc",
    "hipify-clang": "bin/hipify-perl",
    "hsa-rocr-dev": "include/hsa",
    "rocm-cmake": "share/rocmcmakebuildtools",
    "rocm-core": "lib/librocm-core.so",
    "rocm-device-libs": "amdgcn/bitcode",
    "rocm-opencl": "include/CL",
    "rocm-openmp-extras": "llvm/lib/libomptarget.so",
    "rocm-smi-lib": "include/rocm_smi",
    "rocminfo": "bin/rocminfo",
    "rocprofiler-register": "include/rocprofiler-register",
    "roctracer-dev-api": "include/roctracer",
    COMPILER: "llvm/bin/amdclang",
}
# Recipes ask for these by gfx target, which an external without the variant would not satisfy.
_LIBRARIES = {
    "hipblas": "include/hipblas",
    "hipblaslt": "include/hipblaslt",
    "hipcub": "include/hipcub",
    "hipfft": "include/hipfft",
    "hiprand": "include/hiprand",
    "hipsolver": "include/hipsolver",
    "hipsparse": "include/hipsparse",
    "hipsparselt": "include/hipsparselt",
    "miopen-hip": "include/miopen",
    "rccl": "include/rccl",
    "rocalution": "include/rocalution",
    "rocblas": "include/rocblas",
    "rocfft": "include/rocfft",
    "rocprim": "include/rocprim",
    "rocprofiler-sdk": "include/rocprofiler-sdk",
    "rocrand": "include/rocrand",
    "rocsolver": "include/rocsolver",
    "rocsparse": "include/rocsparse",
    "rocthrust": "include/thrust",
    "roctracer-dev": "include/roctracer",
    "rocwmma": "include/rocwmma",
}
# Their recipes have the variant only with +rocm, which is off by default.
_WITH_ROCM = ("roctracer-dev",)
PACKAGES = {**_TOOLS, **_LIBRARIES}
_DRIVERS = {"c": "amdclang", "cxx": "amdclang++", "fortran": "amdflang"}


class Rocm(NamedTuple):
    version: str
    prefix: str
    packages: tuple[str, ...]


def find(root: str = "/") -> Rocm | None:
    """The active release by its own folder, so that builds outlive a switch of /opt/rocm."""
    version = active_rocm(root)
    for folder in ("opt/rocm", "opt/rocm/core"):
        if version and os.path.isfile(os.path.join(root, folder, ".info/version")):
            prefix = os.path.realpath(os.path.join(root, folder))
            found = [
                name for name, proof in PACKAGES.items() if os.path.exists(f"{prefix}/{proof}")
            ]
            # The recipe of hip looks for the compiler under its own prefix.
            return Rocm(version, prefix, tuple(found)) if {"hip", COMPILER} <= {*found} else None
    return None


def check_targets(targets: Iterable[object]) -> list[str]:
    names = {str(target).strip().lower() for target in targets} - {""}
    for name in names:
        if not re.fullmatch(r"gfx[0-9a-f]{3,4}(:xnack[+-])?", name):
            raise GpuError(f"spack_gfx_targets holds {name!r}. Use names like gfx942.")
    return sorted(names)


def detected_targets(gpus: Iterable[Mapping[str, Any]], packages: Mapping[str, Any]) -> list[str]:
    """With those that `packages` has, as a run with --limit does not see every kind of node."""
    found = {device["gfx_target"] for gpu in gpus for device in counted_gpus(gpu)}
    found.update(split_variants(packages)[0])
    return sorted(name for name in found if name and name.startswith("gfx"))


def split_variants(packages: Mapping[str, Any]) -> tuple[list[str], str]:
    """The gfx targets that all packages prefer, and their other variants."""
    variants = (packages.get("all") or {}).get("variants") or ""
    words = (variants if isinstance(variants, str) else " ".join(variants)).split()
    own = [word for word in words if word.startswith(f"{VARIANT}=")]
    targets = [target for word in own for target in word.partition("=")[2].split(",")]
    return targets, " ".join(word for word in words if word not in own)


def is_registered(packages: Mapping[str, Any]) -> bool:
    return any("externals" in (packages.get(name) or {}) for name in PACKAGES)


def register(rocm: Rocm, targets: Sequence[str], packages: Mapping[str, Any]) -> dict[str, Any]:
    """The user's section `packages`, with ROCm in it."""
    named, others = split_variants(packages)
    variant = f"{VARIANT}={','.join(named or targets)}" if named or targets else ""
    merged = dict(packages)
    for name in rocm.packages:
        spec = f"{name}@{rocm.version}"
        if variant and name in _LIBRARIES:
            spec += f" +rocm {variant}" if name in _WITH_ROCM else f" {variant}"
        external = {"spec": spec, **(_compiler(rocm) if name == COMPILER else {})}
        merged[name] = {
            "externals": [{"prefix": rocm.prefix, **external}],
            "buildable": False,
            **(packages.get(name) or {}),
        }
    if variant and not named:
        merged["all"] = {**(packages.get("all") or {}), "variants": f"{others} {variant}".strip()}
    return merged


def _compiler(rocm: Rocm) -> dict[str, Any]:
    prefix = f"{rocm.prefix}/llvm"
    paths = {language: f"{prefix}/bin/{name}" for language, name in _DRIVERS.items()}
    compilers = {language: path for language, path in paths.items() if os.path.exists(path)}
    return {"prefix": prefix, "extra_attributes": {"compilers": compilers}}
