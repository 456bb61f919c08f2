"""The two pinned trees: Spack, and its package recipes. Each release has a folder of its own."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .._base.errors import GpuError
from .._system import sysfs

RECIPES = "repos/spack_repo/builtin"
_OLDEST_SPACK = (1, 1)  # the first with etc/spack/site


class Release(NamedTuple):
    variable: str  # what its two variables start with
    version: str
    path: str
    proof: str  # a file that every such tree has
    git: str | None
    archive: str | None
    sha256: str | None

    @property
    def installed(self) -> bool:
        # Listing a folder makes NFS forget that it had no such entry a moment ago.
        for folder in reversed(Path(self.path).parents):
            sysfs.list_names(str(folder))
        return os.path.isfile(f"{self.path}/{self.proof}")


def check_prefix(prefix: str) -> str:
    # Builds break on spaces and quotes, and Spack expands $ and ~.
    if not re.fullmatch(r"(/\w[\w.+-]*)+/?", prefix, re.ASCII):
        raise GpuError(
            f"spack_prefix is {prefix!r}. Give a full path of letters, digits and . + - _."
        )
    return prefix.rstrip("/")


def spack(prefix: str, version: str, source: Mapping[str, str | None]) -> Release:
    release = _release("spack", f"{prefix}/spack", "bin/spack", version, source)
    if tuple(map(int, release.version.split("."))) < _OLDEST_SPACK:
        raise GpuError(f"spack_version is {version}. The role needs Spack 1.1 or later.")
    return release


def recipes(prefix: str, version: str, source: Mapping[str, str | None]) -> Release:
    return _release("spack_packages", f"{prefix}/packages", f"{RECIPES}/repo.yaml", version, source)


def check_version(variable: str, version: str) -> str:
    if not re.fullmatch(r"v?[0-9]+\.[0-9]+\.[0-9]+", version):
        raise GpuError(f"{variable} is {version!r}. Pin a release by its three numbers.")
    return version.lstrip("v")


def check_can_install(release: Release) -> None:
    if os.path.lexists(release.path):
        raise GpuError(f"{release.path} exists but has no {release.proof}. Move it aside.")
    if not release.archive:
        return
    digest = hashlib.sha256()
    try:
        with open(release.archive, "rb") as archive:
            while chunk := archive.read(1 << 20):
                digest.update(chunk)
    except OSError as error:
        raise GpuError(
            f"Cannot read {release.archive} ({error.strerror}). Copy the archive to the builder."
        ) from None
    if digest.hexdigest() != str(release.sha256).lower():
        raise GpuError(
            f"The SHA-256 of {release.archive} is {digest.hexdigest()}, not the {release.sha256} "
            f"of {release.variable}_source. Fetch the archive again."
        )


def _release(
    variable: str, stem: str, proof: str, version: str, source: Mapping[str, str | None]
) -> Release:
    version = check_version(f"{variable}_version", version)
    git, archive, sha256 = (source.get(key) for key in ("git", "archive", "sha256"))
    keys = {key for key, value in source.items() if value}
    if keys not in ({"git"}, {"archive", "sha256"}) or str(git).startswith("-"):
        raise GpuError(
            f"Give {variable}_source either a git address, or an archive and its sha256."
        )
    if archive and not archive.startswith("/"):
        raise GpuError(f"Give the archive of {variable}_source as a full path on the builder.")
    return Release(variable, version, f"{stem}-{version}", proof, git, archive, sha256)
