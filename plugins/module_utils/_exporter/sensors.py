"""Turn an awake GPU's files into samples.

Two files are never opened: reading pcie_bw sleeps for a second, and reading xgmi_error clears it.
"""

from __future__ import annotations

from .._system import sysfs
from . import gpu_metrics, metrics
from .card import Card, parse_number
from .gpu_metrics import first
from .link import read_link

_MEMORY_POOLS = {"vram": "vram", "vis": "vis_vram", "gtt": "gtt"}
_TEMPERATURE_LIMITS = {"critical": "crit", "emergency": "emergency"}
_CLOCKS = {"sclk": "freq1_input", "mclk": "freq2_input"}
_SEVERITIES = {"ce": "correctable", "ue": "uncorrectable", "de": "deferred"}
_PAGE_STATUSES = {"R": "reserved", "P": "pending", "F": "failed"}
_THROTTLE_SHIFTS = {"power": 0, "current": 16, "thermal": 32, "other": 48}  # 16 bits each
_COUNTS_PER_JOULE = 2**16
# In table 1.3, only these have 64 bits of energy. The others' 32 wrap every few minutes.
_WIDE_ENERGY = ("gfx90a", "gfx94")
_HOTSPOT_BIT, _HOTSPOT_MARGIN, _USUAL_HOTSPOT_LIMIT = 1 << 36, 10, 100
_PERCENT, _MILLIDEGREES = range(101), range(-100_000, 200_000)
_ALL_ONES = 511_000  # the nine bits of a temperature register, on a chip that no longer answers
_ECC_NOT_READY = "Query currently inaccessible"


def read_sensors(card: Card) -> None:
    _read_memory(card)
    card.add(metrics.USAGE, card.number("gpu_busy_percent", _PERCENT))
    card.add(metrics.MEMORY_ACTIVITY, card.number("mem_busy_percent", _PERCENT), per=100)
    for hwmon in sorted(sysfs.list_names(f"{card.path}/hwmon"))[:1]:
        _read_hwmon(card, f"hwmon/{hwmon}")
    if card.dead:
        card.samples.clear()  # Its other registers are all ones too.
        return
    if card.refused:
        return  # The files below would reach for the hardware in the middle of its reset.
    table = read_table(card)
    _add_accumulators(card, table)
    _add_throttling(card, table)
    read_link(card, table)
    read_ecc(card)
    read_bad_pages(card)


def _read_memory(card: Card) -> None:
    for pool, stem in _MEMORY_POOLS.items():
        card.add(metrics.MEMORY_TOTAL, card.number(f"mem_info_{stem}_total"), pool)
        card.add(metrics.MEMORY_USED, card.number(f"mem_info_{stem}_used"), pool)


def _read_hwmon(card: Card, hwmon: str) -> None:
    before = len(card.samples)
    read_temperatures(card, hwmon)
    _read_power_fan_and_clocks(card, hwmon)
    # Each sensor may be unsupported, but not all. The limits come from the driver's memory.
    limits = (metrics.TEMPERATURE_LIMIT, metrics.POWER_CAP)
    if not card.refused and all(sample[0] in limits for sample in card.samples[before:]):
        card.fail(hwmon, "no sensor answers")


def read_temperatures(card: Card, hwmon: str) -> None:
    # The driver fixes the channels' meaning, so a label that cannot be read loses nothing.
    for channel, location in enumerate(("edge", "junction", "mem"), start=1):
        stem = f"{hwmon}/temp{channel}"
        card.add(metrics.TEMPERATURE, _temperature(card, f"{stem}_input"), location, per=1000)
        for limit, suffix in _TEMPERATURE_LIMITS.items():
            millidegrees = card.number(f"{stem}_{suffix}")
            if millidegrees and millidegrees > 0:
                card.add(metrics.TEMPERATURE_LIMIT, millidegrees, location, limit, per=1000)


def _temperature(card: Card, file: str) -> int | None:
    millidegrees = card.number(file)
    if millidegrees is None or millidegrees in _MILLIDEGREES:
        return millidegrees
    card.dead |= millidegrees == _ALL_ONES
    card.fail(file, "not a possible reading")
    return None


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


def read_table(card: Card) -> gpu_metrics.Table:
    blob = card.read("gpu_metrics")
    if blob is None:
        return {}
    try:
        table = gpu_metrics.parse(blob)
    except gpu_metrics.DamagedTableError as error:
        card.fail("gpu_metrics", str(error))
        return {}
    if gpu_metrics.version(blob) == (1, 3) and not card.gfx_target.startswith(_WIDE_ENERGY):
        del table["energy"]
    return table


def _add_accumulators(card: Card, table: gpu_metrics.Table) -> None:
    # Chips without an energy counter or HBM sensors report 0 for them.
    card.add(metrics.ENERGY, first(table, "energy") or None, per=_COUNTS_PER_JOULE)
    for stack, degrees in enumerate(table.get("hbm_temperature", ())):
        card.add(metrics.TEMPERATURE, degrees or None, f"hbm{stack}")
    for metric, field in ((metrics.XGMI_READ, "xgmi_read"), (metrics.XGMI_WRITTEN, "xgmi_written")):
        for link, kibibytes in enumerate(table.get(field, ())):
            card.add(metric, kibibytes, str(link), per=1 / 1024)
    for link, status in enumerate(table.get("xgmi_up", ())):
        card.add(metrics.XGMI_UP, status if status in (0, 1) else None, str(link))


def _add_throttling(card: Card, table: gpu_metrics.Table) -> None:
    card.add(metrics.TICKS, first(table, "ticks"))
    for reason in gpu_metrics.RESIDENCIES:
        card.add(metrics.THROTTLED_TICKS, first(table, reason), reason)
    if (reasons := first(table, "throttle_reasons")) is not None:
        if reasons & _HOTSPOT_BIT and _is_cool_radeon(card):
            reasons &= ~_HOTSPOT_BIT
        for reason, shift in _THROTTLE_SHIFTS.items():
            card.add(metrics.THROTTLED, bool(reasons >> shift & 0xFFFF), reason)
    elif (status := first(table, "throttle_status")) is not None:
        card.add(metrics.THROTTLED, bool(status), "other")  # Its bits differ from chip to chip.


def _is_cool_radeon(card: Card) -> bool:
    """The firmware of RDNA 3 and 4 flags the hotspot at any temperature."""
    degrees = card.reading(metrics.TEMPERATURE, "junction") or 0
    limit = card.reading(metrics.TEMPERATURE_LIMIT, "junction", "critical") or _USUAL_HOTSPOT_LIMIT
    return not card.gfx_target.startswith("gfx9") and degrees < limit - _HOTSPOT_MARGIN


def read_ecc(card: Card) -> list[str]:
    """Returns the files that the driver cannot fill for now."""
    unready = []
    files = sorted(sysfs.list_names(f"{card.path}/ras"))
    blocks = {
        file.removesuffix("_err_count"): file for file in files if file.endswith("_err_count")
    }
    blocks |= {file.removeprefix("aca_"): file for file in files if file.startswith("aca_")}
    for block, file in blocks.items():
        text = card.sensor(f"ras/{file}")
        lines = dict(line.partition(": ")[::2] for line in text.splitlines())
        counts = {key: parse_number(lines[key]) for key in _SEVERITIES if key in lines}
        if text not in ("", _ECC_NOT_READY) and (not counts or None in counts.values()):
            card.fail(f"ras/{file}", "not a list of counts")
        for key, count in counts.items():
            card.add(metrics.ECC_ERRORS, count, block, _SEVERITIES[key])
        unready += [f"ras/{file}"] * (text == _ECC_NOT_READY)
    return unready


def read_bad_pages(card: Card) -> None:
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
