"""What the host that builds has, and what is left to build."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping

from .._commands import attempt, run
from .._errors import GpuError
from .._files import ManagedFile, read_file
from .config import Slurm
from .releases import Release

AOCC_SCRIPT = "/usr/local/sbin/spack-install-aocc"

_TOOLS = (
    "bzip2",
    "ca-certificates",
    "file",
    "git",
    "gzip",
    "make",
    "patch",
    "tar",
    "unzip",
    "zstd",
)
PREREQUISITES = {
    "apt": (*_TOOLS, "g++", "gcc", "gfortran", "gpg", "xz-utils"),
    "dnf": (*_TOOLS, "gcc", "gcc-c++", "gcc-gfortran", "gnupg2", "xz"),
}


def find_slurm() -> Slurm | None:
    srun = shutil.which("srun")
    if not srun:
        return None
    result = attempt(srun, "--version", timeout=60)
    version = re.search(r"[0-9]+\.[0-9]+\.[0-9]+", result.stdout)
    if not version:
        raise GpuError(f"srun does not give its version. Configure Slurm first.\n{result.tail}")
    return Slurm(version[0], os.path.dirname(os.path.dirname(os.path.realpath(srun))))


def unbuilt(spack: Release, manifests: Mapping[str, ManagedFile]) -> list[str]:
    roots = {name: _locked_roots(manifest) for name, manifest in manifests.items()}
    installed = set()
    if any(roots.values()):
        listing = run(f"{spack.path}/bin/spack", "--no-env", "find", "--format", "{hash}")
        installed = set(listing.split())
    return [name for name, hashes in roots.items() if not hashes or not hashes <= installed]


def aocc_works(version: str) -> bool:
    return attempt(AOCC_SCRIPT, "--check", version).rc == 0


def _locked_roots(manifest: ManagedFile) -> set[str]:
    """Empty unless the lock file answers the manifest that is wanted."""
    lock = os.path.join(os.path.dirname(manifest.path), "spack.lock")
    if read_file(manifest.path) != manifest.content or not os.path.exists(lock):
        return set()
    if os.path.getmtime(lock) < os.path.getmtime(manifest.path):
        return set()
    try:
        return {root["hash"] for root in json.loads(read_file(lock) or "")["roots"]}
    except (ValueError, KeyError):
        return set()  # Spack says what is wrong with it, in the build's log
