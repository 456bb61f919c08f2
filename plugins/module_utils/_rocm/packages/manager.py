"""What a change of packages needs from apt and from dnf alike."""

from __future__ import annotations

import fcntl
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..._base.errors import GpuError
from ..._system import locks
from ..._system.packages import Package
from ..catalog.target import Target

Request = Mapping[str, "str | None"]  # package name to exact version, or to None for any


class Changes(NamedTuple):
    install: list[Package]
    remove: list[Package]  # gone for good, not replaced by a package of the same name
    download_size: int  # less what an earlier run has fetched


class Manager(Protocol):
    """Works on a rehearsal copy of the package sources. From `remove` on, it touches the host."""

    def wait_for_lock(self) -> None:
        """Raise an error if another program holds it for too long."""

    def fetch(self, url: str) -> bytes:
        """Through the package manager, so that its proxy, certificates and credentials apply."""

    def open(self, target: Target) -> None:
        """Read the indexes, each at its repository's first place."""

    def offered(self) -> list[Package]:
        """What the target's repositories hold."""

    def versions(self, name: str) -> list[str]:
        """In any repository, the newest first."""

    def chosen_by_hand(self) -> set[str]:
        """The packages that were not installed as a dependency."""

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
        """Solve as though `without` were not installed."""

    def download(self, changes: Changes) -> None:
        """Into the folder that outlasts a failed run."""

    def remove(self, packages: Sequence[Package]) -> None:
        """Whatever depends on them: the install that follows restores that."""

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None:
        """Those that are not `by_hand` count as dependencies."""

    def try_driver(self, new: Sequence[Package], working: Sequence[Package]) -> None:
        """Install a driver in such a way that the `working` one can come back, offline."""

    def keep_driver(self, new: Sequence[Package]) -> None:
        """After `try_driver`, once the module has built."""

    def revert_driver(self, new: Sequence[Package]) -> None:
        """After `try_driver`, if it has not."""

    def key_changed(self, key_file: str, old: str | None) -> None:
        """Tell the package manager, if it keeps keys of its own."""

    def sources_changed(self) -> None:
        """Let the system's own index follow."""


def held(path: str, seconds: int) -> AbstractContextManager[None]:
    """A lock of the kind that dpkg and rpm use."""
    refusal = GpuError(
        f"Another process has held {path} for {seconds} seconds. "
        "Let it finish and run again, or raise rocm_lock_timeout."
    )
    return locks.locked(path, seconds, refusal, fcntl.lockf)


def await_lock(path: str, seconds: int) -> None:
    with held(path, seconds):
        pass
