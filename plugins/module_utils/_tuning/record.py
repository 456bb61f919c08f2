"""What cannot be read back from a tuned host."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .._base.errors import GpuError
from .._system.files import read_file
from .._system.footprint import TUNING

PATH = TUNING


class Record(NamedTuple):
    added: Sequence[str] = ()  # the arguments that are ours
    asked: Sequence[str] = ()  # those, whoever's, that have had their reboot or wait for it
    former: Mapping[str, str] = MappingProxyType({})  # by setting, its file's content before us

    @property
    def text(self) -> str:
        """Empty, if it holds nothing."""
        fields = {"added": [*self.added], "asked": [*self.asked], "former": {**self.former}}
        return f"{json.dumps(fields, indent=2, sort_keys=True)}\n" * any(self)

    def joined(self, other: Record) -> Record:
        added = list(dict.fromkeys((*self.added, *other.added)))
        return Record(added, self.asked, {**other.former, **self.former})


def load() -> Record:
    try:
        record = Record(**json.loads(read_file(PATH) or "{}"))
        " ".join([*record.added, *record.asked, *record.former.values()])  # All must be text.
    except (ValueError, TypeError, AttributeError) as error:
        raise GpuError(
            f"Cannot use {PATH}: {error}. If you remove it, what the role has set so far counts as "
            "yours, apart from its own files."
        ) from error
    return record
