"""The needs of all hosts, as one request. It holds whatever can be refused without a network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._rocm.catalog.settings import SettingsError, parse_settings
from ...module_utils._rocm.catalog.target import Target, make_target
from ...module_utils._system.commands import has
from ...module_utils._system.packages import Package
from ...module_utils._system.platform import Platform
from .needs import ROLE, Needs
from .origin import Origin

_HOSTS_NAMED = 5


class Wish(NamedTuple):
    target: Target  # with AMD's own URLs
    installed: list[Package]
    any_gpu: bool  # nothing says which GPUs the hosts have
    everything: bool


@dataclass(frozen=True)
class Request:
    folder: Path
    origin: Origin
    wishes: list[Wish]


def make_request(hosts: Mapping[str, Needs]) -> Request:
    refused: dict[str, list[str]] = defaultdict(list)
    wishes: list[Wish] = []
    for name, needs in hosts.items():
        for refusal in needs.refusals:
            refused[refusal].append(name)
        try:
            wishes += [wish for wish in _wishes(needs) if wish not in wishes]
        except GpuError as error:
            refused[str(error)].append(name)
    if refused:
        raise GpuError("\n".join(f"{_named(names)}: {why}" for why, names in refused.items()))
    if not wishes:
        raise GpuError(
            "No host has both an AMD GPU and a rocm_version from AMD's repositories, so there is "
            f"nothing to copy. Set rocm_version, and for hosts that are not here {ROLE}_platforms."
        )
    _refuse_without_tools(wishes)
    return Request(_folder(hosts), _origin(hosts, wishes), wishes)


def _wishes(needs: Needs) -> list[Wish]:
    if not needs.platforms:
        return []
    settings = parse_settings(needs.options)
    return [
        Wish(
            make_target(settings, Platform(*platform), needs.gfx_targets),
            [Package(*row) for row in needs.installed],
            any_gpu=not (needs.gfx_targets or settings.gfx_targets),
            everything=needs.everything,
        )
        for platform in needs.platforms
    ]


def _refuse_without_tools(wishes: Sequence[Wish]) -> None:
    tools = {"gpg": "gpg"}
    if any(wish.target.platform.manager == "dnf" for wish in wishes):
        tools["rpmkeys"] = "rpm"
    if missing := [package for program, package in tools.items() if not has(program)]:
        raise GpuError(f"Install {' and '.join(missing)} on this machine, to check the signatures.")


def _folder(hosts: Mapping[str, Needs]) -> Path:
    if not (folder := _agreed(hosts, "folder")):
        raise GpuError(f"Set {ROLE}_folder to the folder on this machine that is to hold the copy.")
    return Path(folder)


def _origin(hosts: Mapping[str, Needs], wishes: Sequence[Wish]) -> Origin:
    try:
        given = parse_settings({"mirror": _agreed(hosts, "origin")})
    except SettingsError:
        raise GpuError(
            f"{ROLE}_origin is not a plain URL. Give http(s)://[user:password@]host/path or "
            "file:///path, with special characters percent-encoded."
        ) from None
    settings = [wish.target.settings for wish in wishes]
    timeout, retries = max(s.timeout for s in settings), max(s.retries for s in settings)
    return Origin(given.mirror, given.login, timeout, retries)


def _agreed(hosts: Mapping[str, Needs], setting: str) -> str | None:
    holders = {getattr(needs, setting): name for name, needs in hosts.items() if needs.platforms}
    if len(holders) > 1:  # The values stay out: an origin may hold a password.
        raise GpuError(
            f"{ROLE}_{setting} holds for the whole run, but differs between "
            f"{' and '.join(holders.values())}. Set it once, or make each copy with --limit."
        )
    value: str | None = next(iter(holders))
    return value


def _named(hosts: Sequence[str]) -> str:
    more = len(hosts) - _HOSTS_NAMED
    return ", ".join(hosts[:_HOSTS_NAMED]) + (f" and {more} more" if more > 0 else "")
