"""The one shape in which every role says what it found and what it would do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from typing import Any, Literal, TypedDict, cast

from .errors import GpuError, explained

Action = Callable[[], object]


class Impact(IntEnum):
    """Who must be gone before a change."""

    NONE = 0
    GPU = 1  # those who use a GPU
    REBOOT = 2  # everyone


@dataclass(frozen=True)
class Change:
    """Something that applying the plan resolves. Disruptive, if a running job would notice."""

    action: str
    subject: str
    disruptive: bool = False
    # The rest stays on the host. Changes that are made together share one `do`, which runs once.
    do: Action | None = field(default=None, compare=False, repr=False)
    content: str | None = field(default=None, compare=False, repr=False)  # of a file, for --diff
    details: Sequence[str] = field(default=(), compare=False, repr=False)  # for --diff

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"

    def as_dict(self) -> dict[str, Any]:
        return {"action": self.action, "subject": self.subject, "disruptive": self.disruptive}


@dataclass(frozen=True)
class Finding:
    """Something that applying the plan does not resolve. The message ends with the remedy."""

    kind: str
    level: Literal["notice", "drift", "refusal"]
    message: str


class Shown(TypedDict):
    """A plan, as a module returns it."""

    state: dict[str, Any]
    changes: list[dict[str, Any]]
    findings: list[dict[str, Any]]


class Reported(Shown):
    impact: int
    has_work: bool
    downloads: bool


@dataclass
class Plan:
    state: dict[str, Any] = field(default_factory=dict)  # what is there
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    may_reboot: bool = False
    downloads: bool = False  # It can fetch what it needs while jobs still run.
    fetch: Action | None = None  # Only once this has run can the plan tell what to change.
    parting: list[str] = field(default_factory=list)  # notices for when it has been applied
    remedy: str = "Look for another tool, or a drop-in, that works against this one."

    @property
    def refusals(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.level == "refusal"]

    @property
    def impact(self) -> Impact:
        if self.may_reboot:
            return Impact.REBOOT
        return Impact.GPU if any(change.disruptive for change in self.changes) else Impact.NONE

    @property
    def has_work(self) -> bool:
        return bool(self.changes or self.fetch)

    def as_dict(self) -> Shown:
        changes = [change.as_dict() for change in self.changes]
        return Shown(state=self.state, changes=changes, findings=list(map(asdict, self.findings)))

    def for_controller(self) -> Reported:
        more = {"impact": int(self.impact), "has_work": self.has_work, "downloads": self.downloads}
        return cast("Reported", {**self.as_dict(), **more})

    def accepted(self) -> Plan:
        if self.refusals:
            raise GpuError("\n".join(self.refusals))
        return self

    def apply(self) -> None:
        for do in dict.fromkeys(change.do for change in self.changes):
            if do:
                do()

    def notice(self, message: str) -> None:
        self.findings.append(Finding("notice", "notice", message))

    def refuse(self, message: str) -> None:
        self.findings.append(Finding("failure", "refusal", message))

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Keep an error as a refusal and go on, so that one run shows them all."""
        try:
            yield
        except (GpuError, OSError) as error:
            self.refuse(explained(error))
