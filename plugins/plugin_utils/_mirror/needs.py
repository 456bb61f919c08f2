"""What one host needs of the copy: from its variables, and from the host unless they say it all."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import is_unset, switch
from ...module_utils._rocm.catalog.settings import parse_settings
from ...module_utils._system.platform import Platform
from .._controller.variables import SPECS, Variables

ROLE = "rocm_mirror_copy"
REGISTER = f"__{ROLE}_needs"
# Not rocm_mirror: it names the copy, and may hold a password that this machine lacks.
_BORROWED = [name for name in SPECS[ROLE] if name in SPECS["rocm"] and name.startswith("rocm_")]
_OTHER_VENDORS = ("nvidia", "unknown", "cpu")
_ALIASES = {"el": "rhel", "redhat": "rhel", "alma": "almalinux", "rockylinux": "rocky"}


@dataclass
class Needs:
    """Plain data, as it goes from one task to the next. Without platforms, nothing is needed."""

    options: dict[str, Any] = field(default_factory=dict)  # of the role rocm
    platforms: list[list[str]] = field(default_factory=list)
    gfx_targets: list[str] = field(default_factory=list)  # as detected
    installed: list[list[Any]] = field(default_factory=list)  # ROCm's packages, which will move
    everything: bool = False
    folder: str | None = None
    origin: str | None = field(default=None, repr=False)
    refusals: list[str] = field(default_factory=list)


def read_needs(variables: Variables, ask_host: Callable[[], Mapping[str, Any]]) -> Needs:
    needs = Needs()
    try:
        needs.options = {name.removeprefix("rocm_"): variables[name] for name in _BORROWED}
        settings = parse_settings(needs.options)
        if not settings.version or settings.distro or variables["gpu_vendor"] in _OTHER_VENDORS:
            return needs
        own = variables.of_role(ROLE)
        needs.everything = switch(own["everything"], f"{ROLE}_everything") == "on"
        if not is_unset(own["folder"]):
            needs.folder = _folder(str(own["folder"]).strip())
        if not is_unset(own["origin"]):
            needs.origin = str(own["origin"]).strip().rstrip("/")
        needs.platforms = [list(platform) for platform in parse_platforms(own["platforms"])]
        if not needs.platforms and (host := ask_host())["platform"]:
            needs.platforms = [host["platform"]]
            needs.gfx_targets, needs.installed = host["gfx_targets"], host["installed"]
    except GpuError as error:
        needs.refusals.append(str(error))
    return needs


def _folder(text: str) -> str:
    """A relative one starts where the user stands."""
    if "://" in text:
        raise GpuError(f"{ROLE}_folder is a URL. Give the path of a folder on this machine.")
    return os.path.abspath(os.path.expanduser(text))


def parse_platforms(value: object) -> list[Platform]:
    """A list, or what INI makes of one."""
    names = [] if is_unset(value) else re.findall(r"""[^\s,'"\[\]][^,'"\[\]]*""", str(value))
    return [_platform(name.strip()) for name in names]


def _platform(name: str) -> Platform:
    if found := re.fullmatch(
        r"([a-z]+)[ _:-]*([0-9]{1,2})(?:\.?([0-9]{2})|\.([0-9]))?", name.lower()
    ):
        system, *numbers = filter(None, found.groups())
        if (platform := Platform(_ALIASES.get(system, system), ".".join(numbers))).supported:
            return platform
    raise GpuError(
        f"{ROLE}_platforms holds {name!r}. Give a supported system with its version, such as "
        "debian 12, ubuntu 24.04, rhel 9.6, rocky 9.7 or almalinux 10.0."
    )
