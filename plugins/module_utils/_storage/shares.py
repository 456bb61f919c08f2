"""`shared_storage_shares` and `shared_storage_networks`, checked and with their defaults."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.values import switch, words
from .._system.commands import run

HEADER = "# Managed by Ansible: gpufleet.node.shared_storage\n"
# Hard, as a soft mount can lose writes. Clients' root may write, so their files get no privileges.
_OPTIONS = ("hard", "nosuid", "nodev")


class Share(NamedTuple):
    path: str
    exported_by: str
    server: str
    export: str
    options: list[str]
    hide_files: bool
    is_wanted: bool

    @property
    def source(self) -> str:
        return f"{f'[{self.server}]' if ':' in self.server else self.server}:{self.export}"

    def holds(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self.path)

    def unit_name(self) -> str:
        return run("systemd-escape", "--path", self.path).strip()


def read_shares(entries: Iterable[Mapping[str, Any]]) -> list[Share]:
    shares = [_share(entry) for entry in entries]
    for share in shares:
        if sum(other.holds(share.path) for other in shares) > 1:
            raise GpuError(
                f"shared_storage_shares lists {share.path} twice, or inside another share. "
                "Give each share a folder of its own."
            )
    return shares


def read_networks(value: object) -> list[str]:
    found = []
    for word in words(value):
        try:
            network = ipaddress.ip_network(word)
        except ValueError as error:
            raise GpuError(
                f"shared_storage_networks: {error}. Give networks such as 10.0.0.0/24."
            ) from None
        if not network.prefixlen:
            raise GpuError(
                f"shared_storage_networks has {word}, which would let anyone read and write the "
                "shares as root. Give the cluster's own network."
            )
        found.append(str(network))
    return found


def plain_path(value: object, what: str) -> str:
    """One that needs no quoting in a unit, an exports file or a shell."""
    text = str(value).strip()
    if not re.fullmatch(r"/[\w./+-]*", text, re.ASCII) or ".." in text.split("/"):
        raise GpuError(f"{what} is {value!r}. Give a full path, in letters, digits and _.+- only.")
    return str(PurePosixPath("/" + text.lstrip("/")))


def _share(entry: Mapping[str, Any]) -> Share:
    path = plain_path(entry.get("path"), "A share's path")
    exported_by = str(entry.get("exported_by") or "").strip()
    server = str(entry.get("server") or exported_by).strip().strip("[]")
    state = str(entry.get("state") or "present").strip().lower()
    if path == "/":
        raise GpuError("A share's path is /. Give a folder such as /home.")
    if state not in ("present", "absent"):
        raise GpuError(f"The state of {path} is {state!r}. Set it to present or absent.")
    if (server or state == "present") and not _is_host(server):
        raise GpuError(
            f"The server of {path} is {server!r}. Set exported_by to the inventory host that has "
            "the folder, or server to an NFS server's name or address and export to its folder."
        )
    export = plain_path(entry.get("export") or path, f"The export of {path}")
    if exported_by and export != path:
        raise GpuError(f"{exported_by} exports its own {path}, not {export}. Remove that export.")
    hide_files = switch(entry.get("hide_files"), f"hide_files of {path}") == "on"
    options = _options(words(entry.get("options")), path)
    return Share(path, exported_by, server, export, options, hide_files, state == "present")


def _is_host(text: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", text, re.A | re.I))


def _options(given: Sequence[str], path: str) -> list[str]:
    for option in given:
        if not re.fullmatch(r"[\w.=:/+-]+", option, re.ASCII):
            raise GpuError(f"{path} has the mount option {option!r}. Give options of nfs(5).")
    return [*_OPTIONS, *given]
