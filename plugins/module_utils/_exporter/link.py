"""A GPU's PCIe link to its host.

Most GPUs sit behind a switch of their own, and their files describe the link to that switch. Its
upstream port and the firmware know the link to the host. Traffic crosses both.
"""

from __future__ import annotations

from collections.abc import Iterable

from . import metrics
from .card import Card, parse_number
from .gpu_metrics import Table, first

_UPSTREAM_PORT = "../../"
_ATI, _AMD = "0x1002", "0x1022"
_OWN_PORTS = ("0x1470", "0x14c7", "0x1500")  # of Vega 10, the MI200 and the MI300
_TRANSFERS_PER_TENTH = 10**8
# Linux 6.1 puts an RDNA 3's generation where the table should have its speed.
_TENTHS_OF_GENERATION: dict[int | None, int] = {1: 25, 2: 50, 3: 80, 4: 160, 5: 320}


def bridges(card: Card) -> tuple[str, ...]:
    """The folders of the ports between the GPU and its host. The last is the slot's."""
    own = ("../", _UPSTREAM_PORT) if _has_own_switch(card) else ()
    return (*own, "../" * (len(own) + 1))


def read_link(card: Card, table: Table) -> None:
    ports = ("", _UPSTREAM_PORT) if _has_own_switch(card) else ("",)
    lanes = [_lanes(card, f"{port}current_link_width") for port in ports]
    max_lanes = [_lanes(card, f"{port}max_link_width") for port in ports]
    tenths = [_speed_in_tenths(card, f"{port}current_link_speed") for port in ports]
    max_tenths = [_speed_in_tenths(card, f"{port}max_link_speed") for port in ports]
    speed = first(table, "pcie_speed")
    lanes.append(first(table, "pcie_lanes"))
    tenths.append(_TENTHS_OF_GENERATION.get(speed, speed))
    card.add(metrics.PCIE_LANES, _least(lanes))
    card.add(metrics.PCIE_MAX_LANES, _least(max_lanes))
    card.add(metrics.PCIE_SPEED, _least(tenths, _TRANSFERS_PER_TENTH))
    card.add(metrics.PCIE_MAX_SPEED, _least(max_tenths, _TRANSFERS_PER_TENTH))
    # On an MI300 the file says 0 for ever, and only the firmware counts.
    driver, firmware = card.number("pcie_replay_count"), first(table, "pcie_replays")
    card.add(metrics.PCIE_REPLAYS, driver if driver or firmware is None else firmware)


def _has_own_switch(card: Card) -> bool:
    vendor = card.text(f"{_UPSTREAM_PORT}vendor")
    if vendor == _AMD:  # as are the root ports and chipsets of AMD's processors
        return card.text(f"{_UPSTREAM_PORT}device") in _OWN_PORTS
    return vendor == _ATI


def _least(values: Iterable[int | None], factor: int = 1) -> int | None:
    return min((value * factor for value in values if value), default=None)


def _lanes(card: Card, file: str) -> int | None:
    lanes = card.number(file)
    return lanes if lanes and 0 < lanes <= 32 else None  # 0, 63 and 255 mean unknown


def _speed_in_tenths(card: Card, file: str) -> int | None:
    """Of a GT/s. The file holds `16.0 GT/s PCIe`, `8 GT/s`, `Unknown` or `Unknown speed`."""
    text = card.sensor(file)
    if not text or text.startswith("Unknown"):
        return None
    whole, _point, tenth = text.partition(" GT/s")[0].partition(".")
    tenths = parse_number(whole + (tenth or "0"))
    if tenths is None:
        card.fail(file, "not a speed")
    return tenths
