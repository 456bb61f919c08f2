"""The host, as the controller reaches it through the module _roll."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._base.errors import GpuError, OutageError, RefusedError
from ...module_utils._maintenance.record import Record
from .._controller.task import Task, failure_message

Object = dict[str, Any]

_FRESH_SECONDS = 0.5


class StaleError(GpuError):
    """Another run has changed the record, or is changing the host, since it was looked at."""


class View(NamedTuple):
    hostname: str
    record: Record | None
    lease_left: int
    is_locked: bool
    paused: list[str]
    running: list[str]

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> View:
        return cls(**raw)._replace(record=raw["record"] and Record.parse(raw["record"]))


class Remote:
    """Every answer brings a view along, which spares the look that would follow."""

    def __init__(self, task: Task, *, fenced: bool) -> None:
        self._task, self._fenced = task, fenced
        self.slurm_node: Object | None = None  # The scheduler sets it, to be in the view.
        self._last: Mapping[str, Any] = {}
        self._seen_at: float | None = None

    def look(self) -> View:
        if self._seen_at is None or time.monotonic() - self._seen_at > _FRESH_SECONDS:
            self._ask("look", {}, None)
        return View.parse(self._last["view"])

    def forget(self) -> None:
        self._seen_at = None

    def slurm(self) -> Object:
        """As of the last answer."""
        seen = self._last["slurm"]
        if "error" in seen:
            raise (OutageError if seen["is_outage"] else GpuError)(seen["error"])
        return dict(seen)

    def read(self, operation: str, **arguments: object) -> Any:
        return self._ask(operation, arguments, None)

    def do(self, operation: str, **arguments: object) -> Any:
        fence = {"record": self._last["view"]["record"]} if self._fenced else None
        return self._ask(operation, arguments, fence)

    def save(self, record: Record | None) -> None:
        self.do("save", record=record and record.as_dict())

    def run(self, module: str, step: str, given: Object) -> Mapping[str, Any]:
        self.forget()
        try:
            result = self._task.run(module, step, given)
        except AnsibleConnectionFailure as error:
            raise OutageError(f"The host does not answer: {error}") from None
        if result.get("failed"):
            kind = RefusedError if result.get("refused") else GpuError
            raise (OutageError if result.get("outage") else kind)(failure_message(result))
        return result

    def _ask(self, operation: str, arguments: Object, fence: Object | None) -> Any:
        given = {"arguments": arguments, "fence": fence, "slurm": self.slurm_node}
        self._last = self.run("_roll", operation, given)
        self._seen_at = time.monotonic()
        if self._last.get("is_stale"):
            raise StaleError("Another run is at work on the host. Run again once it has ended.")
        return self._last["answer"]
