"""Ask again until there is an answer, or the time is up."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from .errors import GpuError

NEVER = 2**40  # the end of work that has no time limit, as JSON has no infinity

_T = TypeVar("_T")


def attempts(seconds: float, pause: float = 0.5) -> Iterator[None]:
    """One at once, and one after each pause. The last comes as the time runs out."""
    deadline = time.monotonic() + seconds
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        yield


def until(holds: Callable[[], object], seconds: float, pause: float = 0.5) -> bool:
    return any(holds() for _attempt in attempts(seconds, pause))


def succeeded(work: Callable[[], _T], seconds: float, pause: float = 0.5) -> _T:
    """Its result, or else the error of its last attempt."""
    for _attempt in attempts(seconds, pause):
        try:
            return work()
        except GpuError as error:
            last = error
    raise last
