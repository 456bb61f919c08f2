"""The errors that a GPU has counted, in its memory and its other blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._exporter import metrics, sensors
from .._exporter.card import Card

# Before this, the driver looks a retired page up at the wrong address, and calls it failed.
_TELLS_FAILED_PAGES = (6, 10)
_EVENTS = {"Fatal Error": "fatal errors", "Poison Consumption": "reads of poisoned memory"}


def problems(card: Card, driver_version: str) -> Iterator[tuple[str, str]]:
    """Each with its kind, which may be a warning's."""
    for file in sensors.read_ecc(card):
        card.fail(file, "the driver cannot query it now")
    sensors.read_bad_pages(card)
    if counts := _counts(card, "uncorrectable"):
        yield "ecc", f"has had uncorrectable errors: {counts}"
    if counts := _counts(card, "deferred"):
        yield "deferred", f"has had deferred errors: {counts}"
    pages = {status: card.reading(metrics.BAD_PAGES, status) for status in ("pending", "failed")}
    series = tuple(map(int, re.findall("[0-9]+", driver_version)[:2]))
    if series < _TELLS_FAILED_PAGES and (failed := pages.pop("failed")):
        yield "failed_pages", f"lists {failed:.0f} bad memory pages as failed"
    if unretired := [f"{count:.0f} {status}" for status, count in pages.items() if count]:
        yield "bad_pages", f"has bad memory pages that are not retired: {', '.join(unretired)}"


def grave_events(card: Card) -> str:
    """Those of its whole hive. A reset can follow one before any block has counted it."""
    text = card.sensor("ras/event_state")
    counts = dict(re.findall(r"^([\w ]+): count:([0-9]+)", text, re.M))
    if text and not counts.keys() >= _EVENTS.keys():
        card.fail("ras/event_state", "not a list of events")
    found = ((name, int(counts.get(key, 0))) for key, name in _EVENTS.items())
    return ", ".join(f"{name}: {count}" for name, count in found if count)


def _counts(card: Card, severity: str) -> str:
    return ", ".join(
        f"{count:.0f} in {labels[1]}"
        for metric, labels, count in card.samples
        if metric == metrics.ECC_ERRORS and labels[2] == severity and count
    )
