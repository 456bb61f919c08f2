"""Patches through dnf, which obeys the host's locks and excludes, and is told of ours besides."""

from __future__ import annotations

import re

from .._base.errors import GpuError
from .._system.commands import attempt, run
from .._system.packages import installed_packages
from . import limits

_DNF = ("dnf", "--color=never", "--setopt=*.skip_if_unavailable=0")
# What was downloaded before the drain is what is installed after it.
_AS_PLANNED = "--setopt=*.metadata_expire=-1"
_ROW = re.compile(r"^ (\S+)\s+\S+\s+\S+\s+[^@\s]\S*\s+[0-9.]+ +[kMG]? *$", re.M)


def pending(*, check: bool) -> list[str]:
    """By a fresh index, which to dnf is only a cache, and so is no change in check mode."""
    run(*_DNF, "--assumeyes", "--refresh", "makecache")
    result = attempt(*_upgrade(), "--assumeno")
    names = _ROW.findall(result.stdout.partition("\nSkipping packages")[0])
    if result.rc and not (names and "Operation aborted" in result.stderr):
        raise GpuError(f"dnf failed. Put right what it names, then run again.\n{result.tail}")
    return names


def download() -> None:
    run(*_upgrade(), "--assumeyes", "--downloadonly")


def upgrade() -> None:
    run(*_upgrade(), "--assumeyes")
    if (result := attempt(*_DNF, "check", "--duplicates")).rc:
        raise GpuError(
            "An upgrade was cut short, and has left two versions of some packages. Run dnf remove "
            f"--duplicates, then run again.\n{result.tail}"
        )


def _upgrade() -> tuple[str, ...]:
    """With each version excluded that a package must not become."""
    packages = {p.name: p for p in installed_packages("dnf") if limits.is_limited(p)}
    query = (*_DNF, _AS_PLANNED, "--quiet", "repoquery", "--upgrades", "--qf=%{name} %{evr}")
    offered = re.findall(r"^(\S+) (\S+)$", run(*query, *packages), re.M) if packages else []
    barred = [
        f"--exclude={name}-{version}"
        for name, version in offered
        if name in packages and not limits.may_become(packages[name], version)
    ]
    return (*_DNF, _AS_PLANNED, "--nobest", "--setopt=install_weak_deps=0", *barred, "upgrade")
