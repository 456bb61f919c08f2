"""What the cluster step needs to know of a host, beyond its hardware. It needs no root."""

from __future__ import annotations

import os
from typing import TypedDict

from .._access.plugin import package_name
from .._system.active_rocm import active_rocm
from .._system.installer import host_packages
from .._system.packages import missing_packages


class Described(TypedDict):
    hostname: str
    rocm_version: str | None
    has_plugin_package: bool


def describe_node(vendor: str, plugin_package: object) -> Described:
    """`plugin_package` is gpu_access_device_plugin_package."""
    package = package_name(plugin_package) if vendor == "amd" else None
    return Described(
        hostname=os.uname().nodename,
        rocm_version=active_rocm("/") if vendor == "amd" else None,
        has_plugin_package=bool(package and not missing_packages([package], host_packages())),
    )
