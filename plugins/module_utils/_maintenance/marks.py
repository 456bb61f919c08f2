"""Who has taken a node out. Several can at once, so each has its own part of the one reason."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

OURS = "gpufleet:"
HEALTH = "gpu-health:"

Kind = Literal["module", "roll"]

_ROLL = re.compile(rf"{OURS} (changing|failed:).*\(GPUs: [0-9]+\)")


class Marks(NamedTuple):
    module: str = ""  # slurm_node or gpu_kubernetes_node, in a user's play
    roll: str = ""
    health: str = ""  # last, as gpu-health lifts a drain whose reason starts with it
    other: str = ""  # a person or a tool that we do not know

    def __str__(self) -> str:
        return self.other or "; ".join(filter(None, (self.module, self.roll, self.health)))

    @property
    def holder(self) -> str | None:
        return next((k for k in ("other", "roll", "module", "health") if getattr(self, k)), None)

    @property
    def is_in_roll(self) -> bool:
        """Whether it is out for a roll alone, which has not failed it."""
        return self.roll.startswith(f"{OURS} changing") and not any(self.less("roll"))

    def has(self, kind: Kind, text: str) -> bool:
        """Slurm appends its own remarks after a colon."""
        return bool(getattr(self, kind).partition(" : ")[0] == f"{OURS} {text}")

    def needs(self, kind: Kind, text: str) -> bool:
        """Whether this mark is still to be written. Another's reason is never replaced."""
        return not (self.other or self.has(kind, text))

    def plus(self, kind: Kind, text: str) -> Marks:
        return self._replace(**{kind: f"{OURS} {text}"})

    def less(self, kind: Kind) -> Marks:
        return self._replace(**{kind: ""})


def read_marks(reason: str) -> Marks:
    if not reason.startswith((OURS, HEALTH)):
        return Marks(other=reason)
    parts = re.split(f"; (?={OURS}|{HEALTH})", reason)
    return Marks(**{_kind(part): part for part in parts})


def as_mark(text: str, width: int = 200) -> str:
    """One short line that cannot pass for another's mark. scontrol drops quotes at either end."""
    printable = "".join(char if char.isprintable() else " " for char in text.replace('"', "'"))
    line = " ".join(printable.split()).replace(" :", ":").lstrip(": ")
    line = re.sub(f"; (?={OURS}|{HEALTH})", ", ", re.sub(r"\(GPUs:+", "(GPUs", line))
    return line if len(line) <= width else f"{line[: width - 4].rstrip(' :;')} ..."


@dataclass(frozen=True)
class Standing:
    """A node as its scheduler has it."""

    marks: Marks = Marks()  # noqa: RUF009
    is_drained: bool = False  # It takes no work, and will not begin to by itself.
    is_overwritten: bool = False  # The scheduler's own reason has replaced whatever was there.
    has_work: bool = False  # Slurm's jobs. Kubernetes does not say so of a Node.
    reason: str = ""  # for people
    since: int | None = None
    obstacle: str = ""  # why a drain would not keep it safe
    fault: str = ""  # why the scheduler would not take it back

    def is_marked(self, kind: Kind, text: str) -> bool:
        """Under another's reason, being drained is enough: no mark can be added."""
        return self.is_drained and not self.marks.needs(kind, text)

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Standing:
        return replace(cls(**raw), marks=Marks(*raw["marks"]))


class Prospect(NamedTuple):
    """What a look at the whole cluster shows of a node."""

    ends: int  # when its work does, in seconds since 1970. For an idle node, 0.
    is_in_roll: bool


def _kind(part: str) -> str:
    return "health" if part.startswith(HEALTH) else "roll" if _ROLL.match(part) else "module"
