"""The record on the host's disk, and the lock under which it and the host are changed."""

from __future__ import annotations

import json
import os
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from .._base.errors import GpuError
from .._system import locks
from .._system.files import ManagedFile, read_file, write_file
from .._system.footprint import RECORD, tidy
from .record import LEASE, TASKS_LEASE, Record

_LOCK = "/run/gpufleet-maintenance.lock"


class LockedError(GpuError):
    def __init__(self) -> None:
        super().__init__("Another run is changing this host. Run again once it has ended.")


def load() -> Record | None:
    text = read_file(RECORD)
    try:
        return None if text is None else Record.parse(json.loads(text))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise GpuError(
            f"Cannot use {RECORD}: {error}. Use the release that wrote it. If it is damaged, "
            "remove it, and the next run checks the node afresh."
        ) from error


def save(record: Record | None) -> None:
    if record is None:
        end_tasks()
        with suppress(FileNotFoundError):
            os.unlink(RECORD)
        tidy(RECORD)
        return
    now = int(time.time())
    stamped = replace(record, since=record.since or now, last_step=now)
    write_file(ManagedFile(RECORD, json.dumps(stamped.as_dict(), indent=2) + "\n"))


def lease_left(record: Record) -> int:
    """A reboot may take longer than the lease, which therefore starts again at boot."""
    idle = min(time.time() - record.last_step, time.clock_gettime(time.CLOCK_BOOTTIME))
    is_in_tasks = _tasks()[0] == record.holder.run
    return max(round((TASKS_LEASE if is_in_tasks else LEASE) - idle), 0)


def begin_tasks(run: str, name: str) -> None:
    """The user's. The node owes them until they have passed, or its record is gone."""
    write_file(ManagedFile(_tasks_path(), f"{run}\n{name}"))


def end_tasks() -> None:
    with suppress(FileNotFoundError):
        os.unlink(_tasks_path())


def owed_tasks() -> str | None:
    return _tasks()[2] if os.path.exists(RECORD) and _tasks()[2] else None


def _tasks() -> tuple[str, str, str]:
    return (read_file(_tasks_path()) or "").partition("\n")


def _tasks_path() -> str:
    return os.path.join(os.path.dirname(RECORD), "maintenance-tasks")


def locked(patience: float = 5) -> AbstractContextManager[None]:
    """The patience outlasts another run's look at the lock, but not its change."""
    return locks.locked(_LOCK, patience, LockedError())


def is_locked() -> bool:
    if not os.access(_LOCK, os.W_OK):  # No run has been here since boot, or we are not root.
        return False
    with suppress(LockedError), locked(patience=0):
        return False
    return True
