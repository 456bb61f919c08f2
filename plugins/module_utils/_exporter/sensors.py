"""Turn an awake GPU's files into samples.

Two files are never opened: reading pcie_bw sleeps for a second, and reading xgmi_error clears it.
"""

from __future__ import annotations

from .._hardware import sysfs
from . import gpu_metrics, metrics
from .card import Card, parse_number

_MEMORY_POOLS = {"vram": "vram", "vis": "vis_vram", "gtt": "gtt"}
_TEMPERATURE_LIMITS = {"critical": "crit", "emergency": "emergency"}
_CLOCKS = {"sclk": "freq1_input", "mclk": "freq2_input"}
_SEVERITIES = {"ce": "correctable", "ue": "uncorrectable", "de": "deferred"}
_PAGE_STATUSES = {"R": "reserved", "P": "pending", "F": "failed"}
_THROTTLE_SHIFTS = {"power": 0, "current": 16, "thermal": 32, "other": 48}  # 16 bits each
_COUNTS_PER_JOULE = 2**16


def read_sensors(card: Card) -> None:
    _read_memory(card)
    card.add(metrics.USAGE, card.number("gpu_busy_percent"))
    card.add(metrics.MEMORY_ACTIVITY, card.number("mem_busy_percent"), per=100)
    for hwmon in sorted(sysfs.list_names(f"{card.path}/hwmon"))[:1]:
        _read_temperatures(card, f"hwmon/{hwmon}")
        _read_power_fan_and_clocks(card, f"hwmon/{hwmon}")
    if card.refused:
        return  # The files below would reach for the hardware in the middle of its reset.
    table = _read_table(card)
    _add_accumulators(card, table)
    _add_throttling(card, table)
    _read_pcie(card, table)
    _read_ecc(card)
    _read_bad_pages(card)


def _read_memory(card: Card) -> None:
    for pool, stem in _MEMORY_POOLS.items():
        card.add(metrics.MEMORY_TOTAL, card.number(f"mem_info_{stem}_total"), pool)
        card.add(metrics.MEMORY_USED, card.number(f"mem_info_{stem}_used"), pool)


def _read_temperatures(card: Card, hwmon: str) -> None:
    # The driver fixes the channels' meaning, so a label that cannot be read loses nothing.
    for channel, location in enumerate(("edge", "junction", "mem"), start=1):
        stem = f"{hwmon}/temp{channel}"
        card.add(metrics.TEMPERATURE, card.number(f"{stem}_input"), location, per=1000)
        for limit, suffix in _TEMPERATURE_LIMITS.items():
            millidegrees = card.number(f"{stem}_{suffix}")
            if millidegrees and millidegrees > 0:
                card.add(metrics.TEMPERATURE_LIMIT, millidegrees, location, limit, per=1000)


def _read_power_fan_and_clocks(card: Card, hwmon: str) -> None:
    microwatts = card.number(f"{hwmon}/power1_average")
    if microwatts is None:
        microwatts = card.number(f"{hwmon}/power1_input")  # all that MI300 has
    card.add(metrics.POWER, microwatts, per=1e6)
    # An MI250's second die has no cap of its own, and says 0.
    card.add(metrics.POWER_CAP, card.number(f"{hwmon}/power1_cap") or None, per=1e6)
    duty = card.number(f"{hwmon}/pwm1")
    if duty is not None and (full := card.number(f"{hwmon}/pwm1_max")):
        card.add(metrics.FAN, duty * 100, per=full)
    for clock, file in _CLOCKS.items():
        card.add(metrics.CLOCK, card.number(f"{hwmon}/{file}"), clock)


def _read_table(card: Card) -> gpu_metrics.Table:
    blob = card.read("gpu_metrics")
    try:
        return gpu_metrics.parse(blob) if blob else {}
    except gpu_metrics.DamagedTableError as error:
        card.fail("gpu_metrics", str(error))
        return {}


def _first(table: gpu_metrics.Table, field: str) -> int | None:
    return table[field][0] if field in table else None


def _add_accumulators(card: Card, table: gpu_metrics.Table) -> None:
    # Chips without an energy counter or HBM sensors report 0 for them.
    card.add(metrics.ENERGY, _first(table, "energy") or None, per=_COUNTS_PER_JOULE)
    for stack, degrees in enumerate(table.get("hbm_temperature", ())):
        card.add(metrics.TEMPERATURE, degrees or None, f"hbm{stack}")
    for metric, field in ((metrics.XGMI_READ, "xgmi_read"), (metrics.XGMI_WRITTEN, "xgmi_written")):
        for link, kibibytes in enumerate(table.get(field, ())):
            card.add(metric, kibibytes, str(link), per=1 / 1024)
    for link, status in enumerate(table.get("xgmi_up", ())):
        card.add(metrics.XGMI_UP, status if status in (0, 1) else None, str(link))


def _add_throttling(card: Card, table: gpu_metrics.Table) -> None:
    card.add(metrics.TICKS, _first(table, "ticks"))
    for reason in gpu_metrics.RESIDENCIES:
        card.add(metrics.THROTTLED_TICKS, _first(table, reason), reason)
    if (reasons := _first(table, "throttle_reasons")) is not None:
        for reason, shift in _THROTTLE_SHIFTS.items():
            card.add(metrics.THROTTLED, bool(reasons >> shift & 0xFFFF), reason)
    elif (status := _first(table, "throttle_status")) is not None:
        card.add(metrics.THROTTLED, bool(status), "other")  # Its bits differ from chip to chip.


def _read_pcie(card: Card, table: gpu_metrics.Table) -> None:
    # Most GPUs sit behind a switch of their own, and sysfs describes the link to that switch.
    # The firmware knows the link to the host. Traffic crosses both.
    lanes = (_lanes(card, "current_link_width"), _first(table, "pcie_lanes"))
    tenths = (_speed_in_tenths(card, "current_link_speed"), _first(table, "pcie_speed"))
    for metric, value, factor in (
        (metrics.PCIE_LANES, min(filter(None, lanes), default=0), 1),
        (metrics.PCIE_MAX_LANES, _lanes(card, "max_link_width"), 1),
        (metrics.PCIE_SPEED, min(filter(None, tenths), default=0), 10**8),
        (metrics.PCIE_MAX_SPEED, _speed_in_tenths(card, "max_link_speed"), 10**8),
    ):
        card.add(metric, value * factor if value else None)
    replays = card.number("pcie_replay_count")
    card.add(metrics.PCIE_REPLAYS, _first(table, "pcie_replays") if replays is None else replays)


def _lanes(card: Card, file: str) -> int | None:
    lanes = card.number(file)
    return lanes if lanes and 0 < lanes <= 32 else None  # 0, 63 and 255 mean unknown


def _speed_in_tenths(card: Card, file: str) -> int | None:
    """Of a GT/s. The file holds `16.0 GT/s PCIe`, `8 GT/s` or `Unknown`."""
    whole, _point, tenth = card.text(file).partition(" GT/s")[0].partition(".")
    return parse_number(whole + (tenth or "0"))


def _read_ecc(card: Card) -> None:
    files = sorted(sysfs.list_names(f"{card.path}/ras"))
    blocks = {
        file.removesuffix("_err_count"): file for file in files if file.endswith("_err_count")
    }
    blocks |= {file.removeprefix("aca_"): file for file in files if file.startswith("aca_")}
    for block, file in blocks.items():
        counts = dict(line.partition(": ")[::2] for line in card.text(f"ras/{file}").splitlines())
        for key, severity in _SEVERITIES.items():
            card.add(metrics.ECC_ERRORS, parse_number(counts.get(key, "")), block, severity)


def _read_bad_pages(card: Card) -> None:
    file = "ras/gpu_vram_bad_pages"
    listing = card.read(file)
    if listing is None:
        return
    lines = listing.decode("ascii", "replace").strip("\0\n").splitlines()
    flags = [line.rpartition(" : ")[2] for line in lines]
    if not _PAGE_STATUSES.keys() >= set(flags):
        card.fail(file, "not a list of pages")
        return
    for flag, status in _PAGE_STATUSES.items():
        card.add(metrics.BAD_PAGES, flags.count(flag), status)
