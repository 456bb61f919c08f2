"""The modules slurm_node and gpu_kubernetes_node. Their drain has a mark, and needs no record."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ...module_utils._base.errors import GpuError, RefusedError
from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.marks import as_mark
from .._controller.progress import Wait
from .machine import Examination
from .scheduler import Scheduler


class Alone:
    def __init__(self, scheduler: Scheduler, wait: Wait, *, check: bool) -> None:
        self._scheduler, self._wait, self._check = scheduler, wait, check
        self.standing = self._wait.patiently(scheduler.observe)
        self.changed = False
        self.found: list[str] = []  # the work that was there at first
        self.left: list[str] = []

    def drain(self, reason: str, impact: Impact, *, waits: bool) -> None:
        text, earlier = as_mark(reason) or "maintenance", self.standing.marks
        work = self._wait.patiently(lambda: self._scheduler.work_on(impact))
        self.found = self.left = [each.subject for each in work]
        self.changed = not self.standing.is_marked("module", text) or any(
            each.action == "evict" for each in work
        )
        if self._check:
            self._scheduler.check_rights(impact)
            return
        try:
            while self._wait.patiently(lambda: self._press(text, impact)) and waits:
                self._wait.pause(", ".join(self.left))
        except GpuError:
            # An earlier drain may guard a half-changed host.
            if self._scheduler.returns_untouched and not earlier.module:
                with suppress(GpuError):
                    self._scheduler.give_back("module")
            raise

    def give_back(self, examine: Callable[[], Examination | None]) -> None:
        """`examine` gives None where the node's host is out of reach of the task."""
        marks = self.standing.marks
        if self.standing.is_overwritten:
            raise GpuError(
                f"Slurm keeps it drained, and has replaced the reason with: {marks.other}. "
                "Put that right, then resume the node with scontrol."
            )
        self.changed = bool(marks.module)
        if self._check:
            return
        if marks.module and not (marks.roll or marks.other):
            while awaited := self._wait.patiently(self._awaited):
                self._wait.pause(", ".join(awaited))
            if (found := self._wait.patiently(examine)) and found.faults:
                raise GpuError(f"It stays out of service. {' '.join(found.faults)}")
        self._wait.patiently(lambda: self._scheduler.give_back("module"))

    def _press(self, text: str, impact: Impact) -> list[str]:
        """Someone may have lifted the drain since the last look."""
        if not self._scheduler.observe().is_marked("module", text):
            self._scheduler.drain("module", text, impact)
        self.left = self._scheduler.send_away(impact)
        return self.left

    def _awaited(self) -> list[str]:
        if fault := self._scheduler.observe().fault:
            raise RefusedError(fault)
        return self._scheduler.awaited()
