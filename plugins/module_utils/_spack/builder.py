"""What the host that builds has, and what is left to build."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from .._base.errors import GpuError
from .._system import systemd
from .._system.commands import attempt, run
from .._system.files import ManagedFile
from . import locks, programs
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


class Broken(NamedTuple):
    environment: str
    hash: str
    fault: str


def find_slurm() -> Slurm | None:
    srun = shutil.which("srun")
    if not srun:
        return None
    result = attempt(srun, "--version", timeout=60)
    version = re.search(r"[0-9]+\.[0-9]+\.[0-9]+", result.stdout)
    if not version:
        raise GpuError(f"srun does not give its version. Configure Slurm first.\n{result.tail}")
    return Slurm(version[0], os.path.dirname(os.path.dirname(os.path.realpath(srun))))


def is_building() -> bool:
    return systemd.show("spack-build.service", "ActiveState") == "activating"


def survey(
    spack: Release, manifests: Mapping[str, ManagedFile], commands: programs.Commands
) -> tuple[list[str], list[Broken]]:
    """The environments that Spack has yet to finish, and what it wrongly takes for finished."""
    program = f"{spack.path}/bin/spack"
    current = {name: locks.read(file) for name, file in manifests.items() if locks.is_current(file)}
    prefixes: dict[str, str] = {}
    if any(current.values()):
        listing = run(program, "--no-env", "find", "--format", "{hash} {prefix}")
        prefixes = dict(re.findall(r"^(\w+) (.*)$", listing, re.MULTILINE))
    unbuilt, broken = [], []
    for name in manifests:
        lock = current.get(name)
        if not lock or not lock.roots or not lock.roots.keys() <= prefixes.keys():
            unbuilt.append(name)
            continue
        for digest, node in lock.nodes.items():
            if digest not in prefixes or "external" in node:
                continue
            if fault := programs.fault(program, node, prefixes[digest], commands):
                broken.append(Broken(name, digest, fault))
    # Once for a package that environments share.
    return unbuilt, list({each.hash: each for each in broken}.values())


def aocc_works(version: str) -> bool:
    return attempt(AOCC_SCRIPT, "--check", version).rc == 0
