"""ROCm's plan. Its changes are made as one transaction, so none has an action of its own."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.plan import Plan
from .catalog.target import Target


@dataclass
class RocmPlan(Plan):
    target: Target | None = None  # None, where nothing is asked for or the settings are refused
    tools: list[str] = field(default_factory=list)  # to install before the mirror can be read
    moves: bool = False  # packages or sources
    refreshes_key: bool = False

    @property
    def has_work(self) -> bool:
        return bool(self.changes) or self.refreshes_key
