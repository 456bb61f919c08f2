"""What is installed, straight from dpkg or rpm: far cheaper than loading apt's or dnf's cache."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .._base.errors import GpuError
from .commands import run

# With a pause before its retries, one error of a server can hang apt for good (LP: #2003851).
APT_RETRY_AT_ONCE = "--option=Acquire::Retries::Delay=false"
_DPKG_FORMAT = (
    "${Package}\t${Version}\t${Architecture}\t${db:Status-Abbrev}\t${Installed-Size}\t"
    "${Maintainer}\t${Depends}\t${Provides}\t${Recommends}\n"
)
_RPM_FORMAT = (
    "%{NAME}\t%{EVR}\t%{ARCH}\t%{LONGSIZE}\t"
    "%{VENDOR} %{PACKAGER}\t[%{REQUIRENAME},]\t[%{PROVIDENAME},]\t[%{RECOMMENDNAME},]\n"
)


class Package(NamedTuple):
    name: str
    version: str
    arch: str = "all"
    intact: bool = True  # false if dpkg stopped half-way through it, or its files are damaged
    size: int = 0
    maker: str = ""
    requires: str = ""  # separated by commas, like the next two
    provides: str = ""
    recommends: str = ""


def installed_packages(manager: str) -> list[Package]:
    if manager == "dnf":
        rows = _rows(run("rpm", "--query", "--all", "--queryformat", _RPM_FORMAT))
        return [
            Package(name, version, arch, True, int(size), *relations)
            for name, version, arch, size, *relations in rows
        ]
    rows = _rows(run("dpkg-query", "--show", "--showformat", _DPKG_FORMAT))
    return [
        Package(name, version, arch, status[1:] == "i ", size_in_bytes(kib), *relations)
        for name, version, arch, status, kib, *relations in rows
        if status[1] not in "nc"  # not installed, or only its configuration is left
    ]


def size_in_bytes(installed_size: str) -> int:
    """Some of AMD's packages give theirs as `unknown`."""
    return int(installed_size) * 1024 if installed_size.isdigit() else 0


def missing_packages(names: Iterable[str], installed: Iterable[Package]) -> list[str]:
    present = {package.name for package in installed if package.intact}
    return [name for name in names if name not in present]


def with_unmet_needs(packages: Iterable[Package], installed: Iterable[Package]) -> list[Package]:
    """Those that lack a dependency, by name. rpm's needs for files and libraries are not judged."""
    packages = list(packages)
    provided = {n for p in installed if packages for n in relation_names(f"{p.name},{p.provides}")}
    return [
        package
        for package in packages
        if any(
            names and provided.isdisjoint(names)
            for names in map(relation_names, package.requires.split(","))
        )
    ]


def relation_names(relations: str) -> list[str]:
    return re.findall(r"(?:^|[,|]) *([\w.+-]+)(?=[ :,|]|$)", relations)


def check_package_names(variable: str, names: Iterable[str]) -> None:
    """Refuse what a package manager would take for an option, a pattern, a file or a removal."""
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]*[A-Za-z0-9+]", name):
            raise GpuError(
                f"{variable} holds {name!r}, which is not a package name. "
                "Give each name on its own, without a version."
            )


def _rows(output: str) -> list[list[str]]:
    return [line.split("\t") for line in output.split("\n") if line]
