"""What cannot be read back from a node under maintenance: who holds it, and what it owes."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from typing import Any

FORMAT = 1
ACCEPTANCE = "acceptance"  # The other debts are roles, or jobs.
JOBS = MAINTAIN, REPAIR = ("maintain", "repair")  # playbooks, whose work takes the roles' place
LEASE = 300  # seconds for which a run on another controller counts as alive after its last step
TASKS_LEASE = 12 * 3600  # the same in the user's tasks, between which no step of ours can run


class Phase(str, Enum):
    """A node without a record is in service."""

    DRAINING = "draining"
    EMPTY = "empty"
    CHANGING = "changing"
    REBOOTING = "rebooting"
    CHECKING = "checking"
    WAITING = "waiting"
    HELD = "held"


@dataclass(frozen=True)
class Holder:
    run: str
    controller: str
    user: str
    process: str = ""  # by which its own controller can tell whether it still runs

    def __str__(self) -> str:
        return f"the run {self.run} of {self.user} on {self.controller}"


@dataclass(frozen=True)
class Record:
    holder: Holder
    scheduler: str
    node: str
    phase: Phase = Phase.DRAINING
    since: int = 0
    last_step: int = 0  # by the host's clock, as `since` is
    gpus: dict[str, str | None] = field(default_factory=dict)  # serial numbers, by address
    expected_gpus: int = 0
    asked: tuple[str, ...] = ()  # all that it has owed
    owed: tuple[str, ...] = ()
    acceptance_user: str | None = None
    burn_in: int = 0  # seconds, as a part of the acceptance test
    services: tuple[str, ...] = ()
    others: str = ""  # the reason of whoever else had taken it out
    note: str = ""
    cause: str = ""  # of its failure
    is_touched: bool = False  # A change has begun.
    leaves: bool = False  # With ROCm gone, it will do no more GPU work.

    @property
    def is_parked(self) -> bool:
        """Whether its holder has left it for the next run."""
        return self.phase in (Phase.WAITING, Phase.HELD)

    @property
    def owed_roles(self) -> list[str]:
        return [debt for debt in self.owed if debt != ACCEPTANCE]

    @property
    def retires(self) -> bool:
        return self.leaves and "rocm" in self.asked

    def is_held_by(self, run: str) -> bool:
        return self.holder.run == run and not self.is_parked

    def as_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "phase": self.phase.value}

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Record:
        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in raw.items()
        }
        if (version := given.pop("format")) != FORMAT:
            raise ValueError(f"it has format {version}, and this release reads format {FORMAT}")
        return replace(cls(**given), holder=Holder(**raw["holder"]), phase=Phase(raw["phase"]))
