"""The host, as the controller reaches it through the module _maintenance."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._base.errors import GpuError, OutageError, RefusedError
from ...module_utils._maintenance.record import Record

Object = dict[str, Any]
RunModule = Callable[[str, Object], Mapping[str, Any]]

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

    def __init__(self, run_module: RunModule, *, fenced: bool) -> None:
        self._run_module, self._fenced = run_module, fenced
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

    def do(self, operation: str, **arguments: object) -> Any:
        fence = {"record": self._last["view"]["record"]} if self._fenced else None
        return self._ask(operation, arguments, fence)

    def save(self, record: Record | None) -> None:
        self.do("save", record=record and record.as_dict())

    def run(self, module: str, arguments: Object) -> Mapping[str, Any]:
        self.forget()
        try:
            result = self._run_module(f"gpufleet.node.{module}", arguments)
        except AnsibleConnectionFailure as error:
            raise OutageError(f"The host does not answer: {error}") from None
        if result.get("failed"):
            kind = RefusedError if result.get("refused") else GpuError
            raise (OutageError if result.get("outage") else kind)(failure_message(result))
        return result

    def _ask(self, operation: str, arguments: Object, fence: Object | None) -> Any:
        request = {"operation": operation, "arguments": arguments, "fence": fence}
        self._last = self.run("_maintenance", {**request, "slurm": self.slurm_node})
        self._seen_at = time.monotonic()
        if self._last.get("is_stale"):
            raise StaleError("Another run is at work on the host. Run again once it has ended.")
        return self._last["answer"]


def failure_message(result: Mapping[str, Any]) -> str:
    """A module that could not start, as when sudo refuses, leaves the cause in its output."""
    parts = (result.get(key) for key in ("msg", "module_stdout", "module_stderr"))
    return "\n".join(str(part).strip() for part in parts if part) or "A task failed. See above."
