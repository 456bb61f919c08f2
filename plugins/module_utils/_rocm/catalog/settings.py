"""The role's variables, checked. Whatever passes here is safe in a sources file or a command."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from ansible.module_utils.common.parameters import DEFAULT_TYPE_VALIDATORS

from ..._base.errors import GpuError
from ..._base.values import choice, count, duration, is_off, is_unset, switch, words
from ..._system.packages import check_package_names
from .options import ARGUMENT_SPEC, split_credentials
from .releases import PREVIEWS, RELEASES, parse_overrides
from .version import Version, parse_version

_MIRROR = re.compile(r"(https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?|file://)(/[\w.~%+@-]+)*", re.A)
_REMEDIES = {
    "list": "Give it a list of names.",
    "dict": "Give it a mapping.",
}


@dataclass(frozen=True)
class Settings:
    """One field for each option in ARGUMENT_SPEC, and the mirror's login."""

    version: Version | None
    keep_versions: tuple[Version, ...]  # which may hold `version` too
    state: str
    source: str
    mirror: str | None
    login: tuple[str, str] | None = field(repr=False)
    key_fingerprint: tuple[str, ...]
    packages: list[str]
    prerequisites: list[str]
    gfx_targets: list[str]
    releases: Mapping[Version, Mapping[str, str]]
    driver: str
    firmware: bool
    reboot: bool
    adopt: bool
    verify_files: bool
    allow_unsupported_gpu: bool
    allow_busy_gpu: bool
    allow_other_sources: bool
    retries: int
    timeout: int
    lock_timeout: int

    @property
    def absent(self) -> bool:
        return self.state == "absent"

    @property
    def distro(self) -> bool:
        return self.source == "distro"

    @property
    def dkms(self) -> bool:
        return self.driver == "dkms"

    @property
    def side_by_side(self) -> bool:
        return bool(self.keep_versions)

    @property
    def versions(self) -> list[Version]:
        """Every release that is wanted, the oldest first."""
        return sorted({self.version, *self.keep_versions}) if self.version else []

    @property
    def named(self) -> str:
        return f"ROCm {' and '.join(map(str, self.versions))}"


class SettingsError(GpuError):
    """Every fault in the settings, each with its remedy."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(" ".join(faults))
        self.faults = faults


def parse_settings(raw: Mapping[str, Any], active: str | None = None) -> Settings:
    """`raw` has the variables without their prefix. `active` is the release that is in use."""
    values: dict[str, Any] = {}
    faults = []

    def read(name: str, check: Callable[[str, Any], Any]) -> None:
        try:
            values[name] = check(f"rocm_{name}", _convert(name, raw.get(name)))
        except GpuError as error:
            faults.append(str(error))

    def release(subject: str, value: object) -> Version:
        known = {*RELEASES, *PREVIEWS, *values.get("releases", ())}
        return parse_version(value, known, active, subject)

    def version(variable: str, value: object) -> Version | None:
        is_asked = value is not None and values.get("state") == "present"
        return release(variable, value) if is_asked else None

    def kept(variable: str, entries: list[object] | None) -> tuple[Version, ...]:
        entries = entries if entries and values.get("state") == "present" else []
        return tuple(sorted({release(f"An entry of {variable}", entry) for entry in entries}))

    last: dict[str, Callable[[str, Any], Any]] = {"version": version, "keep_versions": kept}
    for name in ARGUMENT_SPEC:
        if name not in last:
            read(name, _CHECKS.get(name, lambda _variable, value: value))
    for name, check in last.items():
        read(name, check)
    if values.get("keep_versions") and "version" in values:
        faults += _cannot_keep(values["version"], values["keep_versions"], values.get("source"))
    if values.get("source") == "distro" and values.get("driver") == "dkms":
        faults.append("rocm_driver: dkms is AMD's driver, so it needs rocm_source: amd.")
    if faults:
        raise SettingsError(faults)
    values["mirror"], values["login"] = values["mirror"]
    return Settings(**values)


def _convert(name: str, value: object) -> Any:
    """As Ansible converts an option, except that an empty value also means the default."""
    spec = ARGUMENT_SPEC[name]
    if is_unset(value):
        return spec.get("default")
    if spec.get("elements") == "raw":
        return _entries(value)
    if choices := spec.get("choices"):
        return choice(value, f"rocm_{name}", choices)
    if spec["type"] == "bool":
        return switch(value, f"rocm_{name}") == "on"
    if spec["type"] == "int":
        return count(value, f"rocm_{name}")
    try:
        converted = DEFAULT_TYPE_VALIDATORS[spec["type"]](value)
    except (TypeError, ValueError):
        raise GpuError(f"rocm_{name} is {value!r}. {_REMEDIES[spec['type']]}") from None
    if spec["type"] == "list":
        return list(dict.fromkeys(filter(None, (str(item).strip() for item in converted))))
    return converted


def _entries(value: object) -> list[object]:
    """A list, or what INI makes of one. Numbers stay numbers, as 6.1 may have been typed 6.10."""
    if isinstance(value, (list, tuple)):
        return [entry for item in value for entry in _entries(item)]
    if value is None or is_off(value):
        return []
    return [*words(value)] if isinstance(value, str) else [value]


def _cannot_keep(version: Version | None, kept: Sequence[Version], source: object) -> list[str]:
    if version is None:
        return ["rocm_keep_versions is set without rocm_version. Name the active release there."]
    if source == "distro":
        return ["rocm_keep_versions needs AMD's packages. Set it to [], or use rocm_source: amd."]
    ordered, faults = sorted({version, *kept}), []
    for older, newer in zip(ordered, ordered[1:]):
        if newer.is_core_sdk and not older.is_core_sdk:
            why = "/opt/rocm is a link for classic releases, and a folder for the Core SDK"
        elif newer.is_core_sdk and newer.series == older.series:
            why = f"both go into /opt/rocm/core-{newer.series}"
        else:
            continue
        faults.append(
            f"ROCm {older} and {newer} cannot be side by side: {why}. "
            "Set rocm_keep_versions to the releases that are to stay, or to []."
        )
    return faults


def _packages(variable: str, names: list[str]) -> list[str]:
    check_package_names(variable, names)
    return names


def _gfx_targets(variable: str, targets: list[str]) -> list[str]:
    for target in targets:
        if not re.fullmatch(r"all|gfx[0-9a-f]{3,4}", target.lower()):
            raise GpuError(f"{variable} holds {target!r}. Use names like gfx942, or 'all'.")
    return [target.lower() for target in targets]


def _mirror(variable: str, value: str | None) -> tuple[str | None, tuple[str, str] | None]:
    if value is None or is_off(value):
        return None, None
    url, credentials = split_credentials(value)
    if not _MIRROR.fullmatch(url := url.rstrip("/")):
        # Not echoed: a mistyped URL may still hold a password or a token.
        raise GpuError(
            f"{variable} is not a plain URL. Give http(s)://[user:password@]host/path or "
            "file:///path, with no query, and with other characters percent-encoded."
        )
    if " " in unquote(credentials) or not unquote(credentials).isprintable():
        raise GpuError(
            f"The credentials in {variable} hold a space or a control character, which apt cannot "
            "store. Use others."
        )
    user, _colon, password = credentials.partition(":")
    return url, (unquote(user), unquote(password)) if credentials else None


def _fingerprints(variable: str, values: list[str] | None) -> tuple[str, ...]:
    """gpg prints one with blanks in it, so only commas part them."""
    found = []
    for value in values or ():
        found.append("".join(words(value)).upper().removeprefix("0X"))
        if not re.fullmatch(r"[0-9A-F]{40}", found[-1]):
            raise GpuError(f"{variable} has {value!r}. Give all 40 hex digits of the primary key.")
    return tuple(found)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "source": lambda _variable, source: source or "amd",
    "mirror": _mirror,
    "key_fingerprint": _fingerprints,
    "packages": _packages,
    "prerequisites": _packages,
    "gfx_targets": _gfx_targets,
    "releases": lambda _variable, rows: parse_overrides(rows),
    # apt gets ten times as long in all, and Python cannot wait for a process beyond 24 days.
    "timeout": lambda variable, value: duration(value, variable, 1, 2 * 86400),
    "lock_timeout": lambda variable, value: duration(value, variable, 1),
}
