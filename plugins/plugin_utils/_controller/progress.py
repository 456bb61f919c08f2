"""A wait with a deadline, which says from time to time what it is waiting for."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from ...module_utils._base.errors import OutageError, TimedOutError
from .terminal import plain, show

_INTERVAL = 30  # seconds between two lines
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 15

_T = TypeVar("_T")


class Wait:
    def __init__(self, node: str, timeout: int) -> None:
        self._node, self._timeout, self._start = node, timeout, time.monotonic()
        self._next_line = self._start + 1

    @property
    def seconds_left(self) -> float:
        return max(self._start + self._timeout - time.monotonic(), 0)

    @property
    def interval(self) -> float:
        """Longer as the wait goes on, since a job may run for days."""
        return min(max((time.monotonic() - self._start) / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def patiently(self, attempt: Callable[[], _T]) -> _T:
        """Try again through an outage, until the time is up."""
        while True:
            try:
                return attempt()
            except OutageError as error:
                self.pause(error.awaited)

    def pause(self, awaited: str) -> None:
        now, left = time.monotonic(), self.seconds_left
        if not left:
            raise TimedOutError(
                f"After {self._timeout} seconds, {self._node} is still waiting for {awaited}. "
                "Clear the way or allow more time, and run again.",
                awaited,
            )
        if now >= self._next_line:
            self._next_line = now + _INTERVAL
            show([plain(f"{self._node}: waiting up to {left:.0f} s for {awaited}")])
        time.sleep(min(self.interval, left))
