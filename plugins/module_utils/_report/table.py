"""The report as lines of text, with identical hosts on one row."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping
from itertools import groupby, zip_longest
from typing import Any

WIDTH = 88  # Ansible's indent and quotes bring a line to 100 columns
_WIDEST = {"HOST": 28, "VENDOR": 7, "GPUS": 4, "MODEL": 33, "ROCM": 8}
_MOST_NAMES = 6


def fleet_table(report: Mapping[str, Any], details: bool = False) -> list[str]:
    groups: dict[tuple[tuple[str, ...], tuple[str, ...], bool], list[str]] = {}
    for host in report["hosts"]:
        below = _details(host) if details else []
        below += [f"! {finding['message']}" for finding in host["findings"]]
        key = (_cells(host), tuple(map(_plain, below)), host["drift"])
        groups.setdefault(key, []).append(_plain(host["host"]))
    rows = [(tuple(_WIDEST), ())] + [
        ((_names(names, shorten=not drift), *cells), notes)
        for (cells, notes, drift), names in groups.items()
    ]
    widths = [
        min(widest, max(len(cells[column]) for cells, _notes in rows))
        for column, widest in enumerate(_WIDEST.values())
    ]
    lines = []
    for cells, notes in rows:
        wrapped = (_wrap(cell, width) for cell, width in zip(cells, widths))
        for parts in zip_longest(*wrapped, fillvalue=""):
            lines.append("  ".join(map(str.ljust, parts, widths)).rstrip())
        for note in notes:
            lines += _wrap(note, WIDTH, initial_indent="  ", subsequent_indent="    ")
    return lines


def fold(names: Iterable[str]) -> list[str]:
    """gpu01, gpu02 and gpu03 become gpu[01:03], as in an inventory."""
    parts = []
    for name in names:
        match = re.fullmatch(r"(.*?)([0-9]+)([^0-9]*)", name)
        stem, digits, rest = match.groups() if match else (name, "", "")
        parts.append((stem, rest, len(digits), int(digits or 0), digits))
    folded = []
    runs = groupby(enumerate(sorted(parts)), key=lambda item: (item[1][:3], item[1][3] - item[0]))
    for ((stem, rest, _length), _offset), run in runs:
        first, *others = (part[4] for _index, part in run)
        folded.append(f"{stem}[{first}:{others[-1]}]{rest}" if others else f"{stem}{first}{rest}")
    return folded


def _names(names: list[str], *, shorten: bool) -> str:
    """Hosts that have drifted are always named in full."""
    folded = fold(names)
    if shorten and len(folded) > _MOST_NAMES:
        return f"{', '.join(folded[:2])}, ... ({len(names)} hosts)"
    return ", ".join(folded)


def _cells(host: Mapping[str, Any]) -> tuple[str, ...]:
    models = host["models"]
    model = ", ".join(f"{n} x {name}" if len(models) > 1 else name for name, n in models.items())
    values = (host["vendor"], host["gpus"], model, host["rocm_installed"])
    return tuple("-" if value in (None, "") else _plain(value) for value in values)


def _details(host: Mapping[str, Any]) -> list[str]:
    details = {
        "driver": " and ".join(host["drivers"]),
        "ROCm wanted": host["rocm_wanted"],
        "access": host["device_access"],
        "exporter": host["exporter"],
    }
    return [", ".join(f"{name}: {value}" for name, value in details.items() if value)]


def _plain(value: object) -> str:
    """Text from a host must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in str(value)).replace('"', "'")


def _wrap(text: str, width: int, **indents: Any) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, **indents)
