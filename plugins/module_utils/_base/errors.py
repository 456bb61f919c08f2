"""The collection's one exception family, and the path that a full disk's own error lacks."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_SAYS_NO_SPACE = re.compile("No space left on device|Disk quota exceeded|or disk is full")
_USUAL_FOLDERS = ("/var/tmp", "/var/cache", "/var/lib", "/etc", "/opt", "/usr", "/boot")
_AS_GOOD_AS_FULL = 64 << 10


class GpuError(Exception):
    """Something that the operator can put right. The message names the cause and the remedy."""

    @property
    def details(self) -> dict[str, object]:
        """For a module's result, so that no one has to parse the message."""
        return {}


class OutageError(GpuError):
    """A scheduler or a host gave no answer, and may give one later."""

    @property
    def awaited(self) -> str:
        return f"an answer ({str(self).splitlines()[0].rstrip('.')})"

    @property
    def details(self) -> dict[str, object]:
        return {"outage": True}


class RefusedError(GpuError):
    """The way is not clear, and the step was not begun."""

    @property
    def details(self) -> dict[str, object]:
        return {"refused": True}


class CalledOffError(GpuError):
    """The roll will not get to the host. Its node is not to blame."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Not run, as {cause}.")

    @property
    def details(self) -> dict[str, object]:
        return {"called_off": True}


class TimedOutError(GpuError):
    def __init__(self, message: str, awaited: str) -> None:
        super().__init__(message)
        self.awaited = awaited

    @property
    def details(self) -> dict[str, object]:
        return {"timed_out": True, "waiting_for": self.awaited}


def explained(error: Exception, *folders: str) -> str:
    """Its message. `folders` are where a write went, should the error not say."""
    if not (isinstance(error, OSError) and error.errno in _NO_SPACE):
        return str(error)
    path = error.filename2 or error.filename
    return _no_space([str(path)] if path else folders or _full_folders(), str(error.strerror))


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Around writes to this file, or below this folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_SPACE:
            raise
        raise GpuError(explained(error, path)) from error


def full_disk(said: str, *folders: str) -> GpuError | None:
    """The error for a tool that failed for want of space in `folders`, or that says so.

    The disk is asked too, as apt, dnf and gpg blame the network or a signature.
    """
    full = list(filter(_is_full, folders))
    if full or _SAYS_NO_SPACE.search(said):
        return GpuError(_no_space(full or [*folders, *_full_folders()], said))
    return None


def _no_space(paths: Sequence[str], said: str) -> str:
    where = f" for {' or '.join(dict.fromkeys(paths))}" if paths else ""
    return f"No space left{where}. Make room or raise the quota, then run again.\n{said}".strip()


def _full_folders() -> list[str]:
    return list(filter(_is_full, (os.environ.get("TMPDIR") or "/tmp", *_USUAL_FOLDERS)))


def _is_full(folder: str) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return folder != (parent := os.path.dirname(folder)) and _is_full(parent)
    lacks_blocks = disk.f_blocks and disk.f_bavail * disk.f_frsize < _AS_GOOD_AS_FULL
    return bool(lacks_blocks or (disk.f_files and not disk.f_favail))
