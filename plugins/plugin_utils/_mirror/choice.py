"""Which of a repository's packages a host may ask for. Pure.

It errs towards more: where a solver has a choice, all that it could choose is copied.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...module_utils._rocm.catalog.version import Version
from ...module_utils._rocm.packages.installed import amd_release, needed_to_start
from .files import File
from .formats import Entry


class Choice(NamedTuple):
    entries: list[Entry]
    outside: set[str]  # what they need, and AMD does not have


def of_release(entries: Iterable[Entry], release: Version | None) -> list[Entry]:
    """The Core SDK's releases share a repository. Drivers and graphics belong to no release."""
    return [entry for entry in entries if amd_release(entry.package) in (None, release)]


def with_dependencies(names: Iterable[str], entries: Sequence[Entry]) -> Choice:
    named, providers = defaultdict(list), defaultdict(list)
    for entry in entries:
        named[entry.package.name].append(entry)
        for name in entry.provides:
            providers[name].append(entry)
    chosen: dict[File, Entry] = {}
    outside = set()
    needs = [[name] for name in names]
    virtual: list[list[str]] = []
    while needs or virtual:
        if needs:
            need = needs.pop()
            found = [entry for name in need for entry in named[name]]
            if not found:
                virtual.append(need)
        else:
            # Last, as a library that a chosen package provides must not bring its twin along.
            need = virtual.pop()
            found = [entry for name in need for entry in providers[name]]
            if not found:
                outside.add(" or ".join(need))
            elif any(entry.file in chosen for entry in found):
                continue
        for entry in found:
            if entry.file not in chosen:
                chosen[entry.file] = entry
                needs += [*entry.needs, *([name] for name in needed_to_start([entry.package]))]
    return Choice(list(chosen.values()), outside)
