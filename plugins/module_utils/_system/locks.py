"""Locks that the kernel lets go of as their process ends, so that none is ever left behind."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._base import wait
from .._base.errors import GpuError


@contextmanager
def locked(
    path: str, seconds: float, refusal: GpuError, kind: Callable[[int, int], object] = fcntl.flock
) -> Iterator[None]:
    """dpkg and rpm use the `kind` lockf."""

    def take() -> bool:
        with suppress(BlockingIOError, PermissionError):
            kind(lock.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        if not wait.until(take, seconds, pause=0.1):
            raise refusal
        yield
