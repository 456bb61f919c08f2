"""Patches through apt, which obeys the host's holds and pins, and is told of ours besides."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

from .._base.errors import GpuError
from .._system import installer, locks
from .._system.commands import attempt, run
from .._system.files import read_file
from .._system.packages import installed_packages
from .._system.scratch import scratch_folder
from . import limits

_LOCK = "/var/lib/dpkg/lock-frontend"
_UPGRADE = (
    *("upgrade", "--with-new-pkgs", "--fix-broken", "--no-install-recommends"),
    *("--no-remove", "--no-auto-remove"),
)


def pending(*, check: bool) -> list[str]:
    """By a fresh index. In check mode, that is a copy."""
    with scratch_folder() as folder:
        options = _own_index(folder) if check else ()
        if (result := installer.refresh_index("--error-on=any", *options)).rc:
            raise GpuError(
                "apt cannot read all of the host's sources, so patches may be missed. Put right "
                f"what it names, then run again.\n{result.tail}"
            )
        with _limited(*options) as apt:
            steps = run(*apt, "--simulate", *_UPGRADE)
    return list(dict.fromkeys(re.findall(r"^(?:Inst|Conf) (\S+)", steps, re.M) + _unfinished()))


def download() -> None:
    if not _unfinished():  # apt would not start, and dpkg must wait for the drain.
        with _limited() as apt:
            run(*apt, "--download-only", *_UPGRADE)


def upgrade() -> None:
    if _unfinished() or os.listdir("/var/lib/dpkg/updates"):
        attempt("dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
    with _limited() as apt:
        result = attempt(*apt, *_UPGRADE)
    require_whole(result.tail)
    if result.rc:
        raise GpuError(f"apt failed. Put right what it names, then run again.\n{result.tail}")


def require_whole(said: str = "") -> None:
    """Under dpkg's lock, as unattended-upgrades may be in the middle of its work."""
    busy = GpuError(f"Another program holds {_LOCK}. Let it finish, then run again.")
    with locks.locked(_LOCK, installer.LOCK_SECONDS, busy, fcntl.lockf):
        if left := _unfinished():
            raise GpuError(
                f"dpkg has left {', '.join(left)} half installed. Mend the cause or remove the "
                f"package, then run again with gpu_maintenance_patch.\n{said}".strip()
            )


def _unfinished() -> list[str]:
    return [package.name for package in installed_packages("apt") if not package.intact]


def _own_index(folder: str) -> tuple[str, ...]:
    os.chmod(folder, 0o755)  # apt downloads as another user.
    os.makedirs(f"{folder}/partial")
    for index in filter(os.path.isfile, glob("/var/lib/apt/lists/*_*")):
        shutil.copy2(index, folder)
    return (
        f"-oDir::State::Lists={folder}",
        "-oDir::Cache::pkgcache=",
        "-oDir::Cache::srcpkgcache=",
    )


@contextmanager
def _limited(*options: str) -> Iterator[tuple[str, ...]]:
    """apt-get, with each version barred that a package must not become. The first pin wins."""
    packages = {p.name: p for p in installed_packages("apt") if limits.is_limited(p)}
    offered = run("apt-cache", *options, "madison", *packages) if packages else ""
    pins = [
        f"Package: {name}\nPin: version {version}\nPin-Priority: -1\n\n"
        for name, version in re.findall(r"^ *(\S+) \| +(\S+) \|.* Packages$", offered, re.M)
        if name in packages and not limits.may_become(packages[name], version)
    ]
    with scratch_folder() as folder:
        file = Path(folder, "preferences")
        file.write_text("".join(pins) + (read_file("/etc/apt/preferences") or ""), encoding="utf-8")
        yield (*installer.APT, *options, f"-oDir::Etc::preferences={file}")
