"""Where a host stands with its scheduler, as the tasks of a run hand it on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._base.plan import Change
from ...module_utils._maintenance.marks import Standing
from ...module_utils._maintenance.record import Phase, Record


def is_released(standing: Standing) -> bool:
    """Of a node with a record that no run holds: whether a person has put it back in service."""
    return not (standing.marks.roll or standing.marks.other)


@dataclass(frozen=True)
class Placement:
    scheduler: str
    name: str
    standing: Standing | None = None  # None, if the scheduler gave no answer
    work: list[Change] = field(default_factory=list)  # as the preflight found it
    ends: int = 0  # when that work does
    is_unfinished: bool = False  # A roll has left something, if only to be cleared away.
    is_out: bool = False  # by a roll
    is_held: bool = False  # Its roll has failed.
    owed: list[str] = field(default_factory=list)  # roles
    since: int | None = None
    other_run: str = ""  # that was at work on it, as the preflight found it
    holds: bool = False  # this run
    has_held: bool = False

    @property
    def is_taken_by_others(self) -> bool:
        return self.standing is not None and any(self.standing.marks.less("roll"))

    def with_record(self, record: Record | None, standing: Standing | None) -> Placement:
        is_out = record is not None and not (standing and is_released(standing))
        return replace(
            self,
            standing=standing,
            is_unfinished=record is not None,
            is_out=is_out,
            is_held=bool(record and is_out and record.phase is Phase.HELD),
            owed=record.owed_roles if record and is_out else [],
            since=(record and is_out and record.since) or (standing and standing.since) or None,
        )

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Placement:
        standing = raw["standing"] and Standing.parse(raw["standing"])
        return replace(cls(**raw), standing=standing, work=[Change(**each) for each in raw["work"]])
