"""Read on threads that can be left behind, because a read of a wedged GPU cannot be interrupted."""

from __future__ import annotations

import fcntl
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

_Answer = TypeVar("_Answer")

# Jobs that are this quick run one after another, which costs less than sharing the interpreter.
_HEAD_START = 0.02


class Readers:
    """Runs named jobs, and never starts one whose last run is still stuck.

    A stuck thread outlives even SIGKILL. With a `lock_folder`, later processes see it too.
    """

    def __init__(self, timeout: float, lock_folder: str | None = None) -> None:
        self._timeout, self._lock_folder = timeout, lock_folder
        self._threads: dict[str, threading.Thread] = {}

    def run(
        self, jobs: Mapping[str, Callable[[], _Answer]], patience: float = 1
    ) -> dict[str, _Answer]:
        """The answers that came within this share of the timeout. What a job raises is raised."""
        answers: dict[str, _Answer] = {}
        errors: list[Exception] = []

        def work(name: str, lock: int | None) -> None:
            try:
                answers[name] = jobs[name]()
            except Exception as error:
                errors.append(error)
            finally:
                if lock is not None:
                    os.close(lock)

        started = []
        for name in jobs:
            if name in self._threads and self._threads[name].is_alive():
                continue
            try:
                lock = self._lock(name)
            except BlockingIOError:
                continue
            thread = threading.Thread(target=work, args=(name, lock), daemon=True)
            self._threads[name] = thread
            thread.start()
            started.append((thread, time.monotonic() + self._timeout * patience))
            thread.join(_HEAD_START)
        for thread, deadline in started:
            thread.join(max(0, deadline - time.monotonic()))
        if errors:
            raise errors[0]
        return dict(answers)  # A copy, which a late answer cannot alter.

    def _lock(self, name: str) -> int | None:
        if self._lock_folder is None:
            return None
        lock = os.open(f"{self._lock_folder}/{name}.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(lock)
            raise
        return lock
