"""The role's variables, checked. Whatever passes here is safe in a sources file or a command."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from .._errors import GpuError
from .._hardware.sysfs import parse_int
from .._packages import check_package_names
from .._settings import is_unset, switch
from .releases import PREVIEWS, RELEASES, parse_overrides
from .version import Version, parse_version

_MIRROR = re.compile(r"(https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?|file://)(/[\w.~%+@-]+)*", re.A)
_FLAGS = ("firmware", "reboot", "allow_unsupported_gpu", "allow_busy_gpu", "allow_other_sources")


@dataclass(frozen=True)
class Settings:
    version: Version | None
    absent: bool = False
    distro: bool = False
    dkms: bool = False
    mirror: str | None = None
    login: tuple[str, str] | None = field(default=None, repr=False)
    key_fingerprint: str | None = None
    packages: tuple[str, ...] = ()
    prerequisites: tuple[str, ...] = ()
    gfx_targets: tuple[str, ...] = ()
    releases: Mapping[Version, Mapping[str, str]] = field(default_factory=dict)
    firmware: bool = True
    reboot: bool = False
    allow_unsupported_gpu: bool = False
    allow_busy_gpu: bool = False
    allow_other_sources: bool = False
    timeout: int = 30
    lock_timeout: int = 300


def parse_settings(raw: Mapping[str, Any], credentials: str | None = None) -> Settings:
    """`raw` has the variables without their prefix; `credentials` is a URL's `user:password@`."""
    given = {name: value for name, value in raw.items() if not is_unset(value)}
    releases = parse_overrides(given.get("releases", {}))
    absent = _choice(given, "state", "present", "absent")
    version = None
    if "version" in given and not absent:
        version = parse_version(given["version"], {*RELEASES, *PREVIEWS, *releases})
    optional: dict[str, Any] = {}
    for name in given.keys() & _FLAGS:
        optional[name] = switch(given[name], f"rocm_{name}") == "on"
    for name in given.keys() & {"timeout", "lock_timeout"}:
        optional[name] = _seconds(given, name)
    settings = Settings(
        version=version,
        absent=absent,
        distro=_choice(given, "source", "amd", "distro"),
        dkms=_choice(given, "driver", "kernel", "dkms"),
        mirror=_mirror(given.get("mirror")),
        login=_login(credentials),
        key_fingerprint=_fingerprint(given.get("key_fingerprint")),
        packages=_words(given, "packages"),
        prerequisites=_words(given, "prerequisites"),
        gfx_targets=_words(given, "gfx_targets"),
        releases=releases,
        **optional,
    )
    check_package_names("rocm_packages", settings.packages)
    check_package_names("rocm_prerequisites", settings.prerequisites)
    for target in settings.gfx_targets:
        if not re.fullmatch(r"all|gfx[0-9a-f]{3,4}", target):
            raise GpuError(f"rocm_gfx_targets holds {target!r}. Use names like gfx942, or 'all'.")
    if settings.distro and settings.dkms:
        raise GpuError("rocm_driver: dkms is AMD's driver, so it needs rocm_source: amd.")
    return settings


def _choice(given: Mapping[str, Any], name: str, usual: str, other: str) -> bool:
    value = str(given.get(name, usual)).strip()
    if value not in (usual, other):
        raise GpuError(f"rocm_{name} is {value!r}. Set it to {usual} or {other}.")
    return value == other


def _words(given: Mapping[str, Any], name: str) -> tuple[str, ...]:
    value = given.get(name, [])
    items = value if isinstance(value, list) else str(value).split(",")
    return tuple(dict.fromkeys(str(item).strip() for item in items))


def _seconds(given: Mapping[str, Any], name: str) -> int:
    seconds = parse_int(str(given[name]))
    if seconds is None or seconds < 1:
        raise GpuError(f"rocm_{name} is {given[name]!r}. Give it a whole number of seconds.")
    return seconds


def _mirror(value: object) -> str | None:
    if value is None:
        return None
    url = str(value).strip().rstrip("/")
    if not _MIRROR.fullmatch(url):
        # Not echoed: a mistyped URL may still hold a password or a token.
        raise GpuError(
            "rocm_mirror is not a plain URL. Give http(s)://[user:password@]host/path or "
            "file:///path, with no query, and with other characters percent-encoded."
        )
    return url


def _login(credentials: str | None) -> tuple[str, str] | None:
    if not credentials:
        return None
    user, _colon, password = credentials.removesuffix("@").partition(":")
    if " " in unquote(credentials) or not unquote(credentials).isprintable():
        raise GpuError(
            "The credentials in rocm_mirror hold a space or a control character, which apt cannot "
            "store. Use others."
        )
    return unquote(user), unquote(password)


def _fingerprint(value: object) -> str | None:
    if value is None:
        return None
    digits = "".join(str(value).split()).upper().removeprefix("0X")
    if not re.fullmatch(r"[0-9A-F]{40}", digits):
        raise GpuError(
            f"rocm_key_fingerprint is {value!r}. Give all 40 hex digits of the primary key."
        )
    return digits
