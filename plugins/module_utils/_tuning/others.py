"""What else sets the kernel's files at each boot: sysctl.d, and tuned."""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from typing import NamedTuple

from .._base.values import words
from .._system.files import read_file
from .kernel import Kernel
from .table import Setting

SYSCTL = "etc/sysctl.d/90-gpufleet-tuning.conf"
_VENDORS = ("lib", "usr/lib", "usr/local/lib")  # Each hides the same name in those before it.
_PROFILES = ("etc/tuned/profiles", "etc/tuned", "usr/lib/tuned/profiles", "usr/lib/tuned")
_TUNED_LINK = "etc/systemd/system/multi-user.target.wants/tuned.service"


class Claim(NamedTuple):
    path: str
    key: str
    content: str


def claims(kernel: Kernel, setting: Setting) -> list[Claim]:
    """The last word of each of the two."""
    keys = [setting.sysctl] if setting.sysctl else [setting.name, f"{setting.name}s"]
    profiles = words(read_file(kernel.path("etc/tuned/active_profile"))) * _has_tuned(kernel)
    tuned = (claim for name in profiles for claim in _of_profile(kernel, name, ()))
    found = ([c for c in source if c.key in keys] for source in (_of_sysctl(kernel), tuned))
    return [claim for each in found for claim in each[-1:]]


def tuned_arguments(kernel: Kernel) -> dict[str, str]:
    """By their file. GRUB's entries have only a variable in their place."""
    path = kernel.path("etc/tuned/bootcmdline")
    found = re.search(r'^TUNED_BOOT_CMDLINE="(.+)"', read_file(path) or "", re.M)
    return {path: found[1]} if found else {}


def _has_tuned(kernel: Kernel) -> bool:
    return os.path.lexists(kernel.path(_TUNED_LINK))


def _of_sysctl(kernel: Kernel) -> Iterator[Claim]:
    """Without a vendor's defaults that our file comes after, as those are there to be replaced."""
    ours, files = os.path.basename(SYSCTL), {}
    for folder in (*_VENDORS, "run", "etc"):
        for path in glob(kernel.path(f"{folder}/sysctl.d/*.conf")):
            name = os.path.basename(path)
            if name > ours or (name < ours and folder not in _VENDORS):
                files[name] = path
    for path in (*(files[name] for name in sorted(files)), kernel.path("etc/sysctl.conf")):
        for key, value in re.findall(r"^\s*-?([\w./]+) *= *(\S+)", read_file(path) or "", re.M):
            yield Claim(path, key.strip("/").replace("/", "."), value)


def _of_profile(kernel: Kernel, name: str, including: tuple[str, ...]) -> Iterator[Claim]:
    """What only tuned can work out is passed over: a condition, a variable or a bound."""
    paths = (kernel.path(f"{folder}/{name}/tuned.conf") for folder in _PROFILES)
    if not (path := next((p for p in paths if p not in including and os.path.exists(p)), None)):
        return
    profile = configparser.RawConfigParser(strict=False, inline_comment_prefixes="#")
    with suppress(configparser.Error):
        profile.read_string(read_file(path) or "")
    for parent in words(profile.get("main", "include", fallback="").replace(";", ",")):
        yield from _of_profile(kernel, parent, (*including, path))
    for section in profile.values():
        if not any(key.endswith("_regex") for key in section):
            plain = ((key, str(value).strip("\"'")) for key, value in section.items())
            yield from (Claim(path, key, value) for key, value in plain if value.isalnum())
