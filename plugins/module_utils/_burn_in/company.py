"""A burn-in has the node to itself. It refuses to start beside work, and makes way for any."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from .._base.errors import GpuError, RefusedError
from .._base.plan import Impact
from .._maintenance import guard, store
from .._system import sysfs
from .._system.busy import Holder, in_use, kfd_holders
from .._system.slurm import local_jobs

REMEDY = "A burn-in needs the node to itself. Run it again once that has ended."
_LOOK_SECONDS = 1


class CutShortError(GpuError):
    """No GPU is to blame."""


@contextmanager
def alone(run: str, daemons: Collection[str]) -> Iterator[None]:
    """`run` may hold the node for a roll. No other run changes the host meanwhile."""
    with store.locked():
        record = store.load()
        if not (is_ours := record is not None and record.is_held_by(run)):
            guard.refuse_if_held()
        holders = _strangers(daemons)
        if work := in_use(holders) if holders else guard.slurm_work(Impact.REBOOT):
            raise RefusedError(f"{work} {REMEDY}")
        try:
            yield
        finally:
            if is_ours:
                store.save(record)  # for its lease, which has run out by now


class Lookout:
    """Called by each thread that waits for a GPU. Once work has come, it raises in all of them."""

    def __init__(self, daemons: Collection[str]) -> None:
        self._daemons, self._lock = daemons, threading.Lock()
        self._seen: set[Holder] = set()
        self._work, self._next_look = "", 0.0

    def __call__(self) -> None:
        with self._lock:
            if not self._work and time.monotonic() >= self._next_look:
                self._work, self._next_look = self._look(), time.monotonic() + _LOOK_SECONDS
        if self._work:
            raise CutShortError(f"The burn-in was cut short, to make way. {self._work} {REMEDY}")

    def _look(self) -> str:
        """A tool such as amd-smi opens the device for a moment, and is gone by the next look."""
        before, self._seen = self._seen, set(_strangers(self._daemons))
        if stayed := sorted(before & self._seen):
            return in_use(stayed)
        return next((f"Slurm has started job {job} here." for job in local_jobs()), "")


def _strangers(daemons: Collection[str]) -> list[Holder]:
    def is_ours(pid: int) -> bool:
        parent = sysfs.read_pairs(f"/proc/{pid}/status", ":").get("PPid")
        return parent in (None, str(os.getpid()))  # None, if it has ended

    return [each for each in kfd_holders() if not (each.service in daemons or is_ours(each.pid))]
