"""Examine one GPU, without waking it and without reading a file that a read clears."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._exporter import link, metrics, sensors
from .._exporter.card import Card, parse_number
from .._hardware.count import Device
from .._system import sysfs
from .verdict import Fault, fault_of

_FACT_FAULTS = {
    "failed": ("unresponsive", "failed to suspend or to resume"),
    "no_compute": ("no_compute", "is not listed by KFD, so ROCm cannot use it"),
}
_COMMAND_AND_STATUS = slice(4, 8)  # The IDs before them are all ones on any virtual function.


class Examination(NamedTuple):
    faults: list[Fault]
    errors: list[str]
    lanes: int | None = None
    is_narrow_by_design: bool = False


def examine(gpu: Device, path: str) -> Examination:
    if gpu["driver"] not in (None, "amdgpu") and not gpu.get("fault"):
        return Examination([], [])  # It was handed to virtual machines.
    card = Card(gpu["address"], path, gpu["gfx_target"] or "")
    awake = sysfs.power_status(path) not in (*sysfs.ASLEEP, "error")
    if awake and _has_left_the_bus(path):
        return Examination([fault_of(gpu, "unresponsive", "no longer answers on the PCI bus")], [])
    readable = awake and gpu["driver"] == "amdgpu"
    faults = [fault_of(gpu, *problem) for problem in _problems(gpu, card, readable=readable)]
    errors = [f"Cannot read {error.removeprefix(f'{card.name}: ')}." for error in card.errors]
    if card.refused:
        # A GPU that has just dozed off, or is waking, refuses in the same way as one in reset.
        if sysfs.power_status(path) not in (*sysfs.ASLEEP, "resuming"):
            errors.append(f"The GPU at {card.name} is being reset. Check again in a minute.")
    elif readable and not card.dead:
        return Examination(faults, errors, *_width(Card(card.name, path, card.gfx_target)))
    return Examination(faults, errors)


def _problems(gpu: Device, card: Card, *, readable: bool) -> Iterator[tuple[str, str]]:
    if gpu["driver"] is None:
        yield "no_driver", "has no driver"
    elif gpu.get("fault"):
        yield _FACT_FAULTS[gpu["fault"]]
    if fatal := _fatal_pcie_errors(card):
        yield "pcie_errors", f"has had fatal PCIe errors: {fatal} since the host started"
    if readable:
        if _has_lost_its_sensors(card):
            yield "unresponsive", "no longer gives its temperature"
        elif not card.refused:
            yield from _memory_problems(card)


def _has_left_the_bus(path: str) -> bool:
    try:
        with open(f"{path}/config", "rb", buffering=0) as config:
            return config.read(8)[_COMMAND_AND_STATUS] == b"\xff" * 4
    except OSError:
        return not os.path.exists(path)


def _fatal_pcie_errors(card: Card) -> int:
    """Either end of a link may be the one that counts an error."""
    total = 0
    for file in (f"{port}aer_dev_fatal" for port in ("", *link.bridges(card))):
        if text := card.sensor(file):
            count = parse_number(text.rpartition("TOTAL_ERR_FATAL ")[2])
            if count is None:
                card.fail(file, "no total")
            total += count or 0
    return total


def _has_lost_its_sensors(card: Card) -> bool:
    """One broken sensor is for the exporter to report, and stops no job."""
    known = len(card.errors)
    for hwmon in sorted(sysfs.list_names(f"{card.path}/hwmon"))[:1]:
        sensors.read_temperatures(card, f"hwmon/{hwmon}")
    answers = card.refused or any(sample[0] == metrics.TEMPERATURE for sample in card.samples)
    card.dead |= len(card.errors) > known and not answers
    del card.errors[known:]
    return card.dead


def _memory_problems(card: Card) -> Iterator[tuple[str, str]]:
    sensors.read_ecc(card)
    sensors.read_bad_pages(card)
    uncorrectable = [
        f"{count:.0f} in {labels[1]}"
        for metric, labels, count in card.samples
        if metric == metrics.ECC_ERRORS and labels[2] == "uncorrectable" and count
    ]
    if uncorrectable:
        yield "ecc", f"has had uncorrectable errors: {', '.join(uncorrectable)}"
    pages = {status: card.reading(metrics.BAD_PAGES, status) for status in ("pending", "failed")}
    if unretired := [f"{count:.0f} {status}" for status, count in pages.items() if count]:
        yield "bad_pages", f"has bad memory pages that are not retired: {', '.join(unretired)}"


def _width(card: Card) -> tuple[int | None, bool]:
    """The link's lanes, and whether the slot or power saving explains why they are no more."""
    link.read_link(card, sensors.read_table(card))
    lanes = card.reading(metrics.PCIE_LANES)
    if lanes is None:
        return None, False
    slot = card.number(f"{link.bridges(card)[-1]}max_link_width")
    # A Radeon sheds lanes when idle. Its levels read like `0: 2.5GT/s, x1 310Mhz *`.
    levels = sorted({int(width) for width in re.findall(r", x(\d+)", card.text("pp_dpm_pcie"))})
    return int(lanes), lanes == slot or lanes in levels[:-1]
