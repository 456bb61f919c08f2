"""What an error or a reset leaves behind. The health check lets a few pass, and a burn-in none."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from .._exporter import link, metrics, sensors
from .._exporter.card import Card, parse_number
from .._hardware.watchdog import watched
from .._health import kmsg
from .._health.memory import Position
from .._health.messages import Class, classify
from .._health.sight import DEVICES
from .._health.verdict import Problem

Counts = dict[tuple[str, str, str], float]  # by address, kind of finding and name


class Traces:
    """From its making on."""

    def __init__(self, sysroot: str, addresses: Sequence[str]) -> None:
        self._sysroot, self._addresses, self._position = sysroot, addresses, Position()
        self._before = self._counts()
        self._logged()

    def new(self) -> list[Problem]:
        grown = [
            Problem(kind, address, f"It has had new {name}: {count - before:.0f}.")
            for (address, kind, name), count in self._counts().items()
            # A counter that could not be read before may be old.
            if count > (before := self._before.get((address, kind, name), count))
        ]
        return [*grown, *self._logged()]

    def _counts(self) -> Counts:
        return watched(partial(_read_counts, os.path.join(self._sysroot, DEVICES), self._addresses))

    def _logged(self) -> list[Problem]:
        """The first line of each GPU. No job runs, so what a job might cause counts too."""
        found: dict[str | None, Problem] = {}
        with suppress(FileNotFoundError, PermissionError):  # as in a container
            for _time, text in kmsg.read_on(self._sysroot, self._position):
                row, address, said = classify(text) or (None, None, "")
                if row and row.of is not Class.DRIVER and address in (None, *self._addresses):
                    problem = Problem("kernel_log", address, f'The kernel has logged "{said}".')
                    found.setdefault(address, problem)
        return list(found.values())


def _read_counts(folder: str, addresses: Sequence[str]) -> Counts:
    return {
        (address, kind, name): count
        for address in addresses
        for kind, name, count in _of_card(Card(address, f"{folder}/{address}"))
    }


def _of_card(card: Card) -> Iterator[tuple[str, str, float]]:
    sensors.read_ecc(card)
    for metric, labels, count in card.samples:
        if metric == metrics.ECC_ERRORS:
            yield "ecc", f"{labels[2]} errors in {labels[1]}", count
    for severity, name in (("correctable", "correctable"), ("nonfatal", "uncorrectable")):
        texts = (card.text(f"{port}aer_dev_{severity}") for port in ("", *link.bridges(card)))
        totals = (parse_number(text.rpartition(" ")[2]) for text in texts)  # the last line's
        yield "pcie_errors", f"{name} PCIe errors", sum(filter(None, totals))
