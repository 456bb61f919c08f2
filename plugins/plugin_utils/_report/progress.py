"""A wait with a deadline, which says from time to time what it is waiting for."""

from __future__ import annotations

import time

from .table import plain
from .terminal import show

INTERVAL = 30  # seconds between two lines


class Wait:
    def __init__(self, node: str, timeout: int) -> None:
        self._node, self._deadline = node, time.monotonic() + timeout
        self._next_line = time.monotonic() + 1

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def tell(self, awaited: str) -> None:
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + INTERVAL
            show([plain(f"{self._node}: waiting up to {self.seconds_left:.0f} s for {awaited}")])
