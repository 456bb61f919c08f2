"""What a host has passed, and for which reason. The user's tasks cannot be read back from it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from .._base.errors import GpuError
from .._system.files import ManagedFile, read_file, write_file
from .._system.footprint import STATE

_PATH = f"{STATE}/maintained.json"
_MOST = 200


class Ledger(NamedTuple):
    last_plan: str = ""  # that it has passed
    done: Sequence[list[str]] = ()  # each a reason and a piece of work

    def has(self, reason: str, work: str) -> bool:
        return [reason, work] in self.done


def load() -> Ledger:
    try:
        return Ledger(**json.loads(read_file(_PATH) or "{}"))
    except (ValueError, TypeError) as error:
        raise GpuError(
            f"Cannot use {_PATH}: {error}. If you remove it, the node counts as not yet maintained."
        ) from error


def note(plan: str, reason: str, works: Sequence[str]) -> None:
    done = [*load().done, *([reason, work] for work in works if reason)]
    write_file(ManagedFile(_PATH, json.dumps(Ledger(plan, done[-_MOST:])._asdict()) + "\n"))
