"""What a change of packages needs from apt and from dnf alike."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from ..._base.errors import GpuError
from ..._system.packages import Package
from ..catalog.target import Target

Request = Mapping[str, "str | None"]  # package name to exact version, or to None for any


class Changes(NamedTuple):
    install: list[Package]
    remove: list[Package]  # gone for good, not replaced by a package of the same name
    download_size: int  # less what an earlier run has fetched


class Manager(Protocol):
    """Works on a rehearsal copy of the package sources. From `remove` on, it touches the host."""

    def wait_for_lock(self) -> None: ...

    def fetch(self, url: str) -> bytes:
        """Through the package manager, so that its proxy, certificates and credentials apply."""

    def open(self, target: Target) -> None:
        """Read the indexes, each at its repository's first place."""

    def offered(self) -> list[Package]:
        """What the target's repositories hold."""

    def versions(self, name: str) -> list[str]:
        """In any repository, the newest first."""

    def chosen_by_hand(self) -> set[str]: ...

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
        """Solve as though `without` were not installed."""

    def download(self, changes: Changes) -> None: ...

    def remove(self, packages: Sequence[Package]) -> None:
        """Whatever depends on them: the install that follows restores that."""

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None: ...

    def try_driver(self, new: Sequence[Package], working: Sequence[Package]) -> None:
        """Install a driver in such a way that the `working` one can come back, offline."""

    def keep_driver(self, new: Sequence[Package]) -> None: ...

    def revert_driver(self, new: Sequence[Package]) -> None: ...

    def key_changed(self, key_file: str, old: str | None) -> None: ...

    def sources_changed(self) -> None: ...


def take_lock(path: str, seconds: int) -> int:
    """Wait for a lock of the kind that dpkg and rpm use. Closing the result lets go of it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o640)
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        if time.monotonic() > deadline:
            os.close(descriptor)
            raise GpuError(
                f"Another process has held {path} for {seconds} seconds. "
                "Let it finish and run again, or raise rocm_lock_timeout."
            )
        time.sleep(0.5)
