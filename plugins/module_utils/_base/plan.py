"""The one shape in which every role says what it found and what it would do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

from .errors import GpuError, explained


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

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


@dataclass(frozen=True)
class Finding:
    """Something that applying the plan does not resolve. The message ends with the remedy."""

    kind: str
    level: Literal["notice", "drift", "refusal"]
    message: str


@dataclass
class Plan:
    state: dict[str, Any] = field(default_factory=dict)  # what is there
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    steps: dict[str, Any] = field(default_factory=dict)  # private arguments for apply.yml

    @property
    def refusals(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.level == "refusal"]

    @property
    def impact(self) -> Impact:
        if self.steps.get("may_reboot"):
            return Impact.REBOOT
        return Impact.GPU if any(change.disruptive for change in self.changes) else Impact.NONE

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
