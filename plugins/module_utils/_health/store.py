"""The memory on the host's disk. Anyone may read it, and only the installed check writes it."""

from __future__ import annotations

import json
import os
from binascii import crc32
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._base.errors import GpuError
from .._system import locks
from .._system.files import ManagedFile, make_folder, read_file, write_file
from .._system.footprint import STATE
from .memory import Memory

FORMAT = 1
FOLDER = f"{STATE}/health"
# Why the last write failed. Without it, a reader would take the stale memory for whole.
UNSAVED = "/run/gpu-health/unsaved"

_LOCK_SECONDS = 20


class DamagedError(GpuError):
    pass


def path() -> str:
    return f"{FOLDER}/memory.json"


def load() -> Memory:
    try:
        if (text := read_file(path())) is None:
            return Memory()
        saved = json.loads(text)
        if saved["format"] != FORMAT:
            raise ValueError(f"it has format {saved['format']}, and this release reads {FORMAT}")
        if saved["checksum"] != _checksum(saved["memory"]):
            raise ValueError("its checksum is wrong")
        return Memory.parse(saved["memory"])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DamagedError(
            f"Cannot use {path()}, so past faults are not known: {error}. Use the release that "
            "wrote it. If it is damaged, check the GPUs and run gpu-health --clear."
        ) from error


def why_unsaved() -> str | None:
    return read_file(UNSAVED)


def set_aside() -> None:
    os.replace(path(), f"{path()}.damaged")


def save(memory: Memory) -> None:
    content = memory.as_dict()
    saved = {"format": FORMAT, "checksum": _checksum(content), "memory": content}
    write_file(ManagedFile(path(), json.dumps(saved) + "\n"))
    folder = os.open(FOLDER, os.O_RDONLY)
    try:
        os.fsync(folder)  # A fault is often followed by a crash.
    finally:
        os.close(folder)
    with suppress(FileNotFoundError):
        os.unlink(UNSAVED)


@contextmanager
def writing() -> Iterator[None]:
    """Around a load and its save."""
    busy = GpuError(f"Another check keeps {FOLDER} locked. Look for a stuck gpu-health.")
    try:
        make_folder(FOLDER)
        with locks.locked(f"{FOLDER}/lock", _LOCK_SECONDS, busy):
            yield
    except OSError as error:
        raise GpuError(
            f"Cannot write in {FOLDER}: {error.strerror}. Check that this runs as root, and that "
            "the disk is writable and has space."
        ) from error


def tell_readers(error: GpuError) -> None:
    with suppress(GpuError, OSError):
        write_file(ManagedFile(UNSAVED, str(error)))


def _checksum(content: object) -> int:
    return crc32(json.dumps(content).encode())
