"""Examine one GPU, without waking it and without reading a file that a read clears."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._exporter import link, metrics, sensors
from .._exporter.card import Card, parse_number
from .._exporter.gpu_metrics import Table
from .._hardware.count import Device
from .._system import sysfs
from . import ras, xgmi
from .verdict import Problem

_FACT_FAULTS = {
    "failed": ("unresponsive", "has failed to suspend or to resume"),
    "no_compute": ("no_compute", "is not listed by KFD, so ROCm cannot use it"),
}
_COMMAND_AND_STATUS = slice(4, 8)  # The IDs before them are all ones on any virtual function.
_BUSY_PERCENT = 90


class Examination(NamedTuple):
    problems: list[Problem]  # with the warnings
    errors: list[str]
    lanes: int | None = None
    is_narrow_by_design: bool = False
    member: xgmi.Member | None = None
    hive_events: str = ""


def examine(gpu: Device, path: str, kernel: str) -> Examination:
    """`kernel` is the release of Linux, which is that of its own amdgpu."""
    address = gpu["address"]
    awake = sysfs.power_status(path) not in (*sysfs.ASLEEP, "error")
    if awake and _has_left_the_bus(path):
        silent = Problem("unresponsive", address, "has stopped answering on the PCI bus")
        return Examination([silent], [])
    if gpu["vendor"] != "amd" or (gpu["driver"] not in (None, "amdgpu") and not gpu.get("fault")):
        return Examination([], [])  # Another's driver has it, or it was handed to guests.
    card = Card(address, path, gpu["gfx_target"] or "")
    readable = awake and gpu["driver"] == "amdgpu"
    found = _problems(gpu, card, gpu["driver_version"] or kernel, readable=readable)
    problems = [Problem(kind, address, text) for kind, text in found]
    events = ras.grave_events(card) if readable and not card.dead else ""
    errors = [f"Cannot read {error.removeprefix(f'{card.name}: ')}." for error in card.errors]
    if card.refused:
        # A GPU that has just dozed off, or is waking, refuses in the same way as one in reset.
        if sysfs.power_status(path) not in (*sysfs.ASLEEP, "resuming"):
            errors.append(being_reset(address))
    elif readable and not card.dead:  # What fails from here on is for the exporter to report.
        table = sensors.read_table(card)
        problems += _slow_clock(card)
        member = _member(gpu, card, table) if gpu["partitions"] else None
        return Examination(problems, errors, *_width(card, table), member, events)
    return Examination(problems, errors, hive_events=events)


def being_reset(address: str | None) -> str:
    return f"The GPU{f' at {address}' * bool(address)} is being reset. Check again in a minute."


def _problems(gpu: Device, card: Card, driver: str, *, readable: bool) -> Iterator[tuple[str, str]]:
    if gpu["driver"] is None:
        yield "no_driver", "has no driver"
    elif gpu.get("fault"):
        yield _FACT_FAULTS[gpu["fault"]]
    if fatal := _fatal_pcie_errors(card):
        yield "pcie_errors", f"has had fatal PCIe errors: {fatal} in one boot"
    if readable:
        if _has_lost_its_sensors(card):
            yield "unresponsive", "has stopped giving its temperature"
        elif not card.refused:
            yield from ras.problems(card, driver)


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


def _slow_clock(card: Card) -> Iterator[Problem]:
    """The levels read like `0: 500Mhz`. One that sleeps, as an idle GPU does, has `S: 62Mhz *`."""
    if (card.number("gpu_busy_percent") or 0) >= _BUSY_PERCENT:
        levels = card.text("pp_dpm_sclk").lower()
        present = re.search(r"(\d+)mhz \*", levels)
        lowest = min(map(int, re.findall(r"^\d+: (\d+)mhz(?! \*)", levels, re.M)), default=0)
        if present and int(present[1]) < lowest / 2 and not re.search(r"^0: .*\*", levels, re.M):
            text = f"is busy at {present[1]} MHz, and its lowest level is {lowest}"
            yield Problem("clock", card.name, text)


def _member(gpu: Device, card: Card, table: Table) -> xgmi.Member:
    hive, links = card.text("xgmi_hive_info/xgmi_hive_id"), table.get("xgmi_up", [])
    is_meshed = gpu["device_id"] in xgmi.MESHED
    return xgmi.Member("" if hive == "0" else hive, is_meshed, links.count(1), links.count(0))


def _width(card: Card, table: Table) -> tuple[int | None, bool]:
    """The link's lanes, and whether the slot or power saving explains why they are no more."""
    link.read_link(card, table)
    lanes = card.reading(metrics.PCIE_LANES)
    if lanes is None:
        return None, False
    slot = card.number(f"{link.bridges(card)[-1]}max_link_width")
    # A Radeon sheds lanes when idle. Its levels read like `0: 2.5GT/s, x1 310Mhz *`.
    levels = sorted({int(width) for width in re.findall(r", x(\d+)", card.text("pp_dpm_pcie"))})
    return int(lanes), lanes == slot or lanes in levels[:-1]
