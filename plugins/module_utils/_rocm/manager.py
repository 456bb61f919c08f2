"""What a change of packages needs from apt and from dnf alike."""

from __future__ import annotations

import fcntl
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from .._errors import GpuError
from .._files import ManagedFile
from .._packages import Package
from .plan import Key, Plan

Request = Mapping[str, "str | None"]  # package name to exact version, or to None for any


class Changes(NamedTuple):
    install: list[Package]
    remove: list[Package]  # gone for good, not replaced by a package of the same name
    download_size: int


class Manager(Protocol):
    """Works on a rehearsal copy of the package sources. Only the last four touch the host."""

    def wait_for_lock(self) -> None: ...

    def fetch(self, key: Key) -> bytes: ...

    def open(self, plan: Plan) -> Plan:
        """Read the indexes. Returns the plan with the URLs that answered."""

    def offered(self) -> list[Package]:
        """What the plan's repositories hold."""

    def versions(self, name: str) -> list[str]:
        """In any repository, the newest first."""

    def chosen_by_hand(self) -> set[str]: ...

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
        """Solve as though `without` were not installed."""

    def download(self, changes: Changes) -> None: ...

    def remove(self, packages: Sequence[Package]) -> None:
        """Whatever depends on them: the install that follows restores that."""

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None: ...

    def key_changed(self, key_file: str, old: str | None) -> None: ...

    def sources_changed(self) -> None: ...


def write_file(file: ManagedFile) -> None:
    """Atomically, and never readable by more than its mode allows."""
    folder, name = os.path.split(file.path)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/.{name}~"
    with suppress(FileNotFoundError):
        os.unlink(draft)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
        stream.write(file.content)
        stream.flush()
        os.fchmod(stream.fileno(), int(file.mode, 8))
        os.fsync(stream.fileno())
    os.replace(draft, file.path)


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


def unreachable(what: str, said: str) -> GpuError:
    """Explain a failed read from AMD's server or its mirror."""
    if "SHA1" in said:
        remedy = (
            "This system rejects the SHA-1 self-signature of the signing key. Use a copy of the "
            "key that AMD has signed anew, or a mirror signed with your own; checking stays on."
        )
    elif re.search(r"\s40[13]\s", said):
        remedy = "Access was denied. Check the user and password in rocm_mirror."
    elif re.search("NO_PUBKEY|Missing key|BADSIG|is not signed", said):
        remedy = "It is not signed by the trusted key. Check rocm_mirror and rocm_key_fingerprint."
    elif re.search(r"\s404\s|not have a Release file|File not found", said):
        remedy = (
            "It is not there. Check that AMD built this release for this system and that "
            "rocm_mirror has it; rocm_releases can name another driver or graphics folder."
        )
    else:
        remedy = "Check the network, the proxy and rocm_mirror, then run again."
    return GpuError(f"Cannot read {what}. {remedy} ROCm was left as it was.\n{said}")
