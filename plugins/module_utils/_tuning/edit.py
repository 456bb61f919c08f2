"""What a boot loader is to be told, in the one shape that both kinds return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .._base.plan import Action, Change


class Edit(NamedTuple):
    theirs: Mapping[str, str]  # each command line without our arguments, by its place
    ours: Sequence[str]  # once it is made
    adds: Sequence[str]
    removes: Sequence[str]
    do: Action
    files: Sequence[Change] = ()
    obstacles: Sequence[str] = ()  # They count only if there is something to change.
    origins: Mapping[str, str] = MappingProxyType({})  # by word, where several files make one line

    @property
    def changes(self) -> list[Change]:
        steps = (("add", self.adds, "to"), ("remove", self.removes, "from"))
        return [
            Change(action, f"{' '.join(texts)} {to} the kernel's command line")
            for action, texts, to in steps
            if texts
        ] + list(self.files)
