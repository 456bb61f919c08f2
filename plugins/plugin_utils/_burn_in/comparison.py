"""Which GPUs are slow. There is no pass mark, only the medians of their like."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from ...module_utils._burn_in.result import (
    FROM_HOST,
    MEMORY,
    TO_PEER,
    Figure,
    GpuResult,
    HostResult,
)

TOLERANCE = 0.05
MEASURES = {
    MEMORY: "memory bandwidth",
    FROM_HOST: "copies from the host",
    TO_PEER: "copies between GPUs",
}

_FEWEST = 2  # others. Beside one alone, nobody can tell which is the odd one.

_Likeness = tuple[str, str, str]
_Sample = tuple[GpuResult, Figure]


def compare(fresh: Sequence[HostResult], earlier: Iterable[HostResult]) -> None:
    """Give each fresh figure its medians. In the fleet's, each host counts once."""
    hosts = {host.host: _by_likeness(host) for host in (*earlier, *fresh)}
    typical = {
        name: {like: median(f.gb_per_s for _gpu, f in each) for like, each in groups.items()}
        for name, groups in hosts.items()
    }
    fleet: dict[_Likeness, list[float]] = defaultdict(list)
    for medians in typical.values():
        for like, value in medians.items():
            fleet[like].append(value)
    for values in fleet.values():
        values.sort()
    for host in fresh:
        for like, samples in hosts[host.host].items():
            own = bisect_left(fleet[like], typical[host.host][like])
            of_fleet = _median([*fleet[like][:own], *fleet[like][own + 1 :]])
            for gpu, figure in samples:
                ends = {gpu.address, figure.peer} - {None}
                others = [
                    f.gb_per_s for g, f in samples if not (g.address in ends or f.peer in ends)
                ]
                figure.host_median, figure.fleet_median = _median(others), of_fleet


def doubted(host: HostResult) -> list[str]:
    """The GPUs to measure again."""
    return [gpu.address for gpu in host.gpus if any(map(shortfall, gpu.figures))]


def conclude(host: HostResult, again: HostResult | None) -> None:
    """A figure is slow only if it falls short of the same medians a second time."""
    if again:
        _take_second_figures(host, again)
    worst = worst_figures(host)
    for gpu in host.gpus:
        samples = filter(None, (worst.get((gpu.address, measure)) for measure in MEASURES))
        gpu.problems += [_slowness(*sample) for sample in samples]
    host.notes += _gaps(host)


def shortfall(figure: Figure) -> float:
    """Its share of the higher median, or 0 within the tolerance."""
    mark = max(figure.host_median or 0, figure.fleet_median or 0)
    return 1 - figure.gb_per_s / mark if figure.gb_per_s < mark * (1 - TOLERANCE) else 0


def worst_figures(host: HostResult) -> dict[tuple[str, str], _Sample]:
    """Of the slow ones, by the GPU that is to blame and the measure.

    A slow GPU slows its neighbours' copies to it too, so a link counts against its worse end.
    """
    slow = [(gpu, figure) for gpu in host.gpus for figure in gpu.figures if figure.slow]
    links = Counter(end for gpu, f in slow if f.peer for end in (gpu.address, f.peer))
    worst = {}
    for gpu, figure in sorted(slow, key=lambda sample: shortfall(sample[1])):
        blamed = max(gpu.address, figure.peer or gpu.address, key=links.__getitem__)
        worst[blamed, figure.measure] = gpu, figure
    return worst


def _by_likeness(host: HostResult) -> dict[_Likeness, list[_Sample]]:
    groups: dict[_Likeness, list[_Sample]] = defaultdict(list)
    for gpu in host.gpus:
        for figure in gpu.figures:
            groups[gpu.kind, figure.measure, figure.path].append((gpu, figure))
    return groups


def _median(values: Sequence[float]) -> float | None:
    return round(median(values), 2) if len(values) >= _FEWEST else None


def _take_second_figures(host: HostResult, again: HostResult) -> None:
    host.problems += again.problems
    seconds = {gpu.address: gpu for gpu in again.gpus}
    for gpu in (gpu for gpu in host.gpus if gpu.address in seconds):
        second = seconds[gpu.address]
        gpu.problems += [each for each in second.problems if each not in gpu.problems]
        rates = {(figure.measure, figure.peer): figure.gb_per_s for figure in second.figures}
        for figure in filter(shortfall, gpu.figures):
            if rate := rates.get((figure.measure, figure.peer)):
                figure.gb_per_s, figure.measured_twice = max(figure.gb_per_s, rate), True
                figure.slow = bool(shortfall(figure))


def _slowness(sender: GpuResult, figure: Figure) -> str:
    what = MEASURES[figure.measure]
    if figure.peer:
        what = f"copies from {sender.address} to {figure.peer}"
    marks = {"the host's other GPUs": figure.host_median, "like hosts": figure.fleet_median}
    medians = " and ".join(f"{mark:,.1f} for {whose}" for whose, mark in marks.items() if mark)
    return (
        f"It is {shortfall(figure):.0%} slow in {what}: {figure.gb_per_s:,.1f} GB/s, against a "
        f"median of {medians}."
    )


def _gaps(host: HostResult) -> Iterator[str]:
    figures = [figure for gpu in host.gpus for figure in gpu.figures]
    alone = {each.measure for each in figures if not (each.host_median or each.fleet_median)}
    if names := [name for measure, name in MEASURES.items() if measure in alone]:
        yield f"There are too few like GPUs to compare {' or '.join(names)}."
    if any(each.host_median and not each.fleet_median for each in figures):
        yield "There are too few like hosts to tell whether all its GPUs are slow together."
    senders = [gpu for gpu in host.gpus if gpu.figures]
    if len(senders) > 1 and (cut := [g.address for g in senders if not g.figures[-1].peer]):
        yield f"No copy between GPUs was measured from {', '.join(cut)}, for want of peer access."
