"""The report as lines of text, with identical hosts on one row."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any

from ...module_utils._base.plan import Change
from .._controller.terminal import plain
from .._inventory.host import Host, NodeState
from .document import outcome

WIDTH = 100
_WIDEST = {"HOST": 24, "VENDOR": 7, "GPUS": 4, "MODEL": 33, "ROCM": 8, "OUTCOME": 12}
_MOST_NAMES = 6  # of hosts that are as asked
_MOST_SUBJECTS = 3  # of changes that are done
_MOST_LINES = 8  # of a tool's output


def table(hosts: Iterable[Host], *, details: bool = False) -> list[str]:
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    out_of_service = set()
    for host in hosts:
        below = list(_details(host)) if details else []
        if host.scheduler and host.scheduler["state"] != "in_service":
            out_of_service.add(host.name)
        if host.scheduler and (details or host.name in out_of_service):
            below.append(_scheduler(host.scheduler))
        below += [*_changes(host), *_findings(host)]
        groups.setdefault((_cells(host), tuple(map(plain, below))), []).append(host.name)
    rows = [(tuple(_WIDEST), ())] + [
        (
            (
                host_names(names, shorten=cells[-1] == "ok" and names[0] not in out_of_service),
                *cells,
            ),
            notes,
        )
        for (cells, notes), names in groups.items()
    ]
    widths = [
        min(widest, max(len(cells[column]) for cells, _notes in rows))
        for column, widest in enumerate(_WIDEST.values())
    ]
    lines = []
    for (names, *cells), notes in rows:
        if len(names) > widths[0]:  # They get lines of their own, so that none is split.
            lines += wrap(names)
            names = ""
        wrapped = (textwrap.wrap(cell, width) for cell, width in zip(cells, widths[1:]))
        for parts in zip_longest([names], *wrapped, fillvalue=""):
            lines.append("  ".join(map(str.ljust, parts, widths)).rstrip())
        for note in notes:
            lines += wrap(note, initial_indent="  ", subsequent_indent="    ")
    return lines


def totals(hosts: Sequence[Host]) -> list[str]:
    counts = Counter(outcome(host).replace("_", " ") for host in hosts)
    lines = wrap("Hosts: " + (", ".join(f"{n} {word}" for word, n in counts.items()) or "none"))
    drained = [h.name for h in hosts if h.outcome == "would_change" and h.is_drained_for_change]
    disturbed = [
        host.name
        for host in hosts
        if outcome(host) in ("would_change", "drifted")
        and not host.is_drained_for_change
        and any(change.disruptive for changes in host.changes.values() for change in changes)
    ]
    if drained:
        lines += wrap(f"Would be drained: {host_names(drained)}")
    if disturbed:
        lines += wrap(f"The changes would disturb running jobs on: {host_names(disturbed)}")
    return lines


def wrap(text: str, **indents: Any) -> list[str]:
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False, break_long_words=False, **indents)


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


def host_names(names: list[str], *, shorten: bool = False) -> str:
    folded = fold(map(plain, names))
    if shorten and len(folded) > _MOST_NAMES:
        return f"{', '.join(folded[:2])}, ... ({len(names)} hosts)"
    return ", ".join(folded)


def _cells(host: Host) -> tuple[str, ...]:
    models = host.models
    model = ", ".join(f"{n} x {name}" if len(models) > 1 else name for name, n in models.items())
    gpus = host.gpus if host.vendor else None
    rocm = host.state.get("rocm", {}).get("version")
    values = (host.vendor, gpus, model, rocm, outcome(host).replace("_", " "))
    return tuple("-" if value in (None, "") else plain(value) for value in values)


def _details(host: Host) -> Iterator[str]:
    releases = host.state.get("rocm", {}).get("versions", [])
    modes = host.state.get("gpu_partition", {}).get("modes") or {}
    details = {
        "driver": " and ".join(host.drivers),
        "ROCm wanted": host.state.get("rocm", {}).get("wanted"),
        "releases": len(releases) > 1 and " and ".join(releases),
        "partitions": " and ".join(f"{count} x {mode}" for mode, count in modes.items()),
        "CDI": host.state.get("gpu_access", {}).get("cdi"),
        "access": host.state.get("gpu_access", {}).get("device_access"),
        "exporter": host.state.get("rocm_exporter", {}).get("exporter"),
        "health": host.state.get("gpu_health", {}).get("healthy") and "ok",
    }
    yield ", ".join(f"{name}: {value}" for name, value in details.items() if value)
    if kernel := host.state.get("kernel"):
        yield f"kernel: {kernel['running']}, next: {kernel['next'] or 'not known'}"
    if host.vendor == "amd":
        yield ", ".join(["checked: hardware", *host.checked]) + ("" if host.checked else " only")


def _scheduler(node: NodeState) -> str:
    known = (f"{key}: {node[key]}" for key in ("holder", "since", "reason") if node[key])
    return ", ".join([f"scheduler: {node['state'].replace('_', ' ')}", *known])


def _changes(host: Host) -> Iterator[str]:
    done = host.outcome == "changed"
    for role, changes in host.changes.items():
        title = _rocm_title(host) if role == "rocm" else role
        for disruptive, mark in ((True, " (disturbs jobs)"), (False, "")):
            if chosen := [change for change in changes if change.disruptive == disruptive]:
                yield f"~ {title}{mark}: {'; '.join(_by_action(chosen, shorten=done))}"
                title = role


def _rocm_title(host: Host) -> str:
    state = host.state.get("rocm", {})
    old = state.get("before", state.get("version"))
    new = state.get("version" if host.outcome == "changed" else "wanted")
    # No release is wanted under rocm_state: unmanaged either, but that removes no package.
    stays = not new and not any(change.disruptive for change in host.changes["rocm"])
    return "rocm" if stays or old == new else f"ROCm {old or 'none'} -> {new or 'none'}"


def _by_action(changes: Iterable[Change], *, shorten: bool) -> Iterator[str]:
    by_action: dict[str, list[str]] = {}
    for change in changes:
        by_action.setdefault(change.action, []).append(change.subject)
    for action, subjects in by_action.items():
        if shorten and len(subjects) > _MOST_SUBJECTS:
            yield f"{action} {subjects[0]} and {len(subjects) - 1} more"
        else:
            yield f"{action} {', '.join(subjects)}"


def _findings(host: Host) -> Iterator[str]:
    for finding in host.findings:
        first, *output = finding.message.strip().split("\n")
        yield f"{'i' if finding.level == 'notice' else '!'} {first}"
        yield from (f"  {line}" for line in output[-_MOST_LINES:])
