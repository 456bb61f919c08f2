"""The results as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import jinja2

from ...module_utils._burn_in.result import GpuResult, HostResult
from .comparison import MEASURES, TOLERANCE, worst_figures

_TEMPLATE = Path(__file__).parents[3] / "roles/gpu_acceptance/templates/burn-in.html.j2"
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 760, 14, 234  # of the area with the points
_LINE = 15  # between two names
_MOST_NAMES = (_BOTTOM - _TOP) // _LINE
_MOST_TICKS = 8


class Point(NamedTuple):
    host: str
    gpu: GpuResult
    place: int  # among the GPUs of its kind
    value: float
    is_slow: bool


@dataclass
class Plot:
    title: str
    points: Sequence[Point]
    places: int

    def __post_init__(self) -> None:
        values = [point.value for point in self.points]
        self.median = median(values)
        # At least twice the tolerance, or the spread of a healthy fleet would look like trouble.
        low = min(*values, self.median * (1 - 2 * TOLERANCE))
        high = max(*values, self.median * (1 + TOLERANCE))
        rough = (high - low) / 6 or 1
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
        self.ticks: list[float] = [
            n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)
        ]
        self.radius = 5 if self.places <= 64 else 3 if self.places <= 1000 else 1.5

    def x(self, point: Point) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (point.place + 0.5) / self.places, 1)

    def y(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low or 1), 1)

    @property
    def slow(self) -> list[Point]:
        return sorted((each for each in self.points if each.is_slow), key=lambda each: each.value)

    @property
    def named(self) -> list[tuple[Point, float]]:
        """The slowest, each with the height of its name. That is its own, where there is room."""
        chosen = self.slow[:_MOST_NAMES]
        named, below = [], math.inf
        for index, point in enumerate(chosen):
            highest = _TOP + (len(chosen) - 1 - index) * _LINE
            named.append((point, below := max(highest, min(self.y(point.value), below - _LINE))))
        return named

    @property
    def marked(self) -> Iterator[tuple[Point, str]]:
        """Those that label the x axis."""
        firsts = list({point.host: point for point in reversed(self.points)}.values())[::-1]
        chosen = firsts if len(firsts) > 1 else self.points
        for point in chosen[:: math.ceil(len(chosen) / _MOST_TICKS)]:
            yield point, point.host if len(firsts) > 1 else point.gpu.address


def render(hosts: Sequence[HostResult], time: str) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    notes: dict[str, list[str]] = defaultdict(list)
    for host in hosts:
        for note in host.notes:
            notes[note].append(host.host)
    return environment.from_string(_TEMPLATE.read_text()).render(
        hosts=hosts,
        failed=[host for host in hosts if host.causes],
        gpus=sum(len(host.gpus) for host in hosts),
        time=time,
        notes=notes,
        plots=_plots(hosts),
        tolerance=TOLERANCE,
        area={"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
    )


def _plots(hosts: Sequence[HostResult]) -> dict[str, list[Plot]]:
    """By kind of GPU. A point is the GPU's worst slow figure, or else the median of its figures."""
    points: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    places: dict[str, int] = defaultdict(int)
    for host in hosts:
        worst = worst_figures(host)
        for gpu in (gpu for gpu in host.gpus if gpu.figures):
            for measure in MEASURES:
                slow = worst.get((gpu.address, measure))
                rates = [each.gb_per_s for each in gpu.figures if each.measure == measure]
                if slow or rates:
                    value = slow[1].gb_per_s if slow else median(rates)
                    point = Point(host.host, gpu, places[gpu.kind], value, bool(slow))
                    points[gpu.kind][measure].append(point)
            places[gpu.kind] += 1
    return {
        kind: [Plot(MEASURES[measure], each, places[kind]) for measure, each in measures.items()]
        for kind, measures in sorted(points.items())
    }
