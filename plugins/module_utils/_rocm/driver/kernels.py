"""The kernels beside the running one, for which DKMS builds too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from glob import glob

from ..._system.commands import attempt
from .amdgpu import running_kernel

# In a mount namespace, so that nothing stays hidden if the run is killed.
_HIDE = 'for folder; do mount -t tmpfs none "$folder" || exit; done; exec dpkg {} --configure -a'


def newer_kernel() -> str | None:
    """The newest that is installed, found as DKMS finds it, if the host runs an older one."""
    installed = (path.removeprefix("/boot/config-") for path in glob("/boot/config-*"))
    present = (kernel for kernel in installed if os.path.isdir(f"/lib/modules/{kernel}"))
    newest = in_version_order([*present, running_kernel()])[-1]
    return None if newest == running_kernel() else newest


def in_version_order(names: Iterable[str]) -> list[str]:
    def numbers(name: str) -> list[int]:
        return list(map(int, re.findall(r"[0-9]+", name.partition(".el")[0])))

    return sorted(names, key=numbers)


def has_headers(kernel: str) -> bool:
    return os.path.exists(f"{_headers(kernel)}/include")


def _headers(kernel: str) -> str:
    return os.path.realpath(f"/lib/modules/{kernel}/build")


def configure_building_only_for(kernels: Sequence[str]) -> None:
    """Let dpkg finish what a failed build has stopped. DKMS skips a kernel that has no headers."""
    others = {_headers(os.path.basename(folder)) for folder in glob("/lib/modules/*")}
    if hidden := sorted(filter(os.path.isdir, others - set(map(_headers, kernels)))):
        script = _HIDE.format("--force-confdef --force-confold")
        attempt("unshare", "--mount", "sh", "-c", script, "sh", *hidden)
