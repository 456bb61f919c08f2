"""The package that runs AMD's device plugin on the host."""

from __future__ import annotations

from glob import glob

from .._base.values import is_unset
from .._system.commands import attempt
from .._system.packages import check_package_names

DEFAULT_PACKAGE = "amd-k8s-device-plugin"


def package_name(value: object) -> str | None:
    if not value or is_unset(value):
        return None
    check_package_names("gpu_access_device_plugin_package", [str(value).strip()])
    return str(value).strip()


def is_offered(package: str, manager: str) -> bool | None:
    """None, where the host has repositories but has never fetched their index."""
    if manager == "dnf":
        query = attempt("dnf", "--quiet", "--cacheonly", "repoquery", "--available", package)
        return None if query.rc else bool(query.stdout.strip())
    if not glob("/var/lib/apt/lists/*_Packages*"):
        return None if attempt("apt-get", "update", "--print-uris").stdout else False
    rows = attempt("apt-cache", "madison", package).stdout.splitlines()
    return any(row.split()[0] == package and row.endswith("Packages") for row in rows)
