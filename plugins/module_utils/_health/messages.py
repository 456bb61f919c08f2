"""The kernel's messages, a row for each, as Linux 6.12 and AMD's DKMS driver word them.

A message may hold a process's name, or even start with one, which has 15 characters at most. So a
row matches from the start of the text, after a prefix that is longer than that.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

ADDRESS = r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"


class Class(Enum):
    HARDWARE = auto()  # a fault at once
    COUNTED = auto()  # a fault when it recurs
    PROGRAM = auto()  # never a fault, and it excuses the resets that follow
    DRIVER = auto()  # The driver takes a GPU up, or lets it go.


class Row(NamedTuple):
    cause: str  # The memory holds it, so it must not change.
    pattern: str
    of: Class = Class.HARDWARE
    limit: int = 1  # in a day
    is_shared: bool = False
    is_excusable: bool = False
    ends_with_driver: bool = False


def _ras(severity: str) -> str:
    # A total of 0 is logged for the dies beside the one that has an error.
    return rf"(?:socket: \d+, die: \d+,? )?[1-9]\d* {severity} hardware errors? detected"


def _counted(cause: str, pattern: str, limit: int, *, is_excusable: bool = False) -> Row:
    return Row(cause, pattern, Class.COUNTED, limit, is_excusable=is_excusable)


RESET, STARTED = "GPU reset", "started"
_LOADING = Row("loading", "initializing kernel modesetting", Class.DRIVER)
_HANG = (
    r"ring \S+ timeout|qcm fence wait loop timeout expired|The cp might be in an unrecoverable"
    r"|Queue preemption failed|Failed to evict (?:process queues|queue)|HIQ MQD's queue_doorbell"
    r"|MES(?:\(\d\))? (?:failed to respond|might be in unrecoverable)"
)
_PAGE_FAULT = r"\[(?:gfx|mm)hub\d*\] (?:no-retry |retry )?page fault"

_AMDGPU = (
    # Only the first GPU of a hive to see it logs it.
    Row("fatal error", r"uncorrectable hardware error\(ERREVENT_ATHUB_INTERRUPT\)", is_shared=True),
    Row("uncorrectable errors", _ras("(?:new )?uncorrectable")),
    Row("poison", r"GPU reset for \S+ RAS poison consumption|poison is consumed by client"),
    Row("shader ECC error", r"sq_intr: error, [\w ,]*err_type [03]\b"),
    Row(
        "bad pages",
        r"Saved bad pages \d+ reaches threshold|RAS records: ?\d+ exceeds? threshold",
    ),
    Row("lost from bus", r"device lost from bus!"),
    Row(
        "failed reset",
        r"GPU reset\(\d+\) failed|GPU mode1 reset failed|ASIC reset failed with error"
        r"|GPU reset end with ret = -?[1-9]|PCIe error recovery failed",
    ),
    # Missing firmware causes this too, and installing it is the cure.
    Row(
        "failed start",
        r"Fatal error during GPU init|hw_init of IP block <\w+> failed",
        ends_with_driver=True,
    ),
    Row("overheating", r"ERROR: GPU (?:over temperature range\(SW CTF\)|HW Critical Temperature)"),
    # The sources 1, 3 and 4 are a hung job or queue, and 5 is a person.
    Row(RESET, r"GPU reset begin!\. Source: +[1345]\b", Class.PROGRAM),
    _counted(RESET, r"GPU reset begin!\. Source: +2\b", 3),
    _counted(RESET, r"GPU reset begin!", 3, is_excusable=True),
    _counted("busy SMU", r"SMU: I'm not done with your previous command", 10, is_excusable=True),
    _counted("deferred errors", _ras("(?:new )?deferred") + "(?! in total)", 3),
    _counted("poison created", r"Poison is created", 3),
    _counted("correctable errors", _ras("(?:new )?correctable") + "(?! in total)", 100),
    _counted("many bad pages", r"RAS records: ?\d+ exceeds 90% of threshold", 3),
    _counted("ACA events", r"\[Hardware Error\]: Accelerator Check Architecture events", 100),
    Row("hang", _HANG, Class.PROGRAM),
    Row("page fault", _PAGE_FAULT, Class.PROGRAM),
    Row("bad command", r"Illegal (?:register access|instruction) in command", Class.PROGRAM),
    Row("shader error", r"sq_intr: error", Class.PROGRAM),
    Row("unloading", r"(?:amdgpu: )?finishing device", Class.DRIVER),
    _LOADING,
)
# Of the GPU itself, or of a bridge above it.
_PCIE = (
    Row("fatal PCIe error", r"PCIe Bus Error: severity=Uncorrect(?:able|ed) \(Fatal\)"),
    Row("failed PCIe recovery", r"device recovery failed|containment event"),
    Row("slot down", r"Slot\([^)]*\): (?:Link Down|Card not present)(?!.*ignored)"),
)
_MLX5 = (
    Row("NIC error", r"(?:synd 0x\w+: )?unrecoverable hardware error"),
    _counted("NIC unhealthy", r"device's health compromised - reached miss count", 3),
    _counted("NIC timeout", r"\w+\(0x\w+\) timeout\. Will cause a leak of a command", 3),
)

_OF_DRM = r"(?:\[drm(?::[\w.]+ \[\w+\])?\] (?:\*ERROR\* )?)?"
_EVENT = r"(?:\{\d+\} ?)?"
# Each prefix, and the rows that may follow it.
TABLE = {
    rf"amdgpu (?P<address>{ADDRESS}): (?:amdgpu: )?{_OF_DRM}{_EVENT}": _AMDGPU,
    rf"[\w-]+ (?P<address>{ADDRESS}): (?:AER: |DPC: |pciehp: )?": _PCIE,
    rf"mlx5_core (?P<address>{ADDRESS}): \w+:\d+:\(pid \d+\): ": _MLX5,
    # Without an address. No process's name has room for one of these and the start of a row.
    r"amdgpu: |\[drm:[\w.]+ \[amdgpu\]\] \*ERROR\* ": tuple(
        row
        for row in _AMDGPU
        if row.of is Class.PROGRAM or row.cause in ("shader ECC error", "poison")
    ),
    rf"\[drm\] Initialized amdgpu [\d. ]+ for (?P<address>{ADDRESS})": (
        Row(STARTED, " on minor", Class.DRIVER),
    ),
    r"\[drm\] ": (_LOADING,),
}
# What every prefix starts with. It spares the table nearly all of a log.
CANDIDATE = rf"amdgpu: |\[drm|[\w-]+ {ADDRESS}: "


def classify(text: str) -> tuple[Row, str | None, str] | None:
    """The row, the address, and the message without its prefix."""
    for pattern, rows in _compiled():
        if found := pattern.match(text):
            name = str(found.lastgroup)
            address = found["address"] if "address" in pattern.groupindex else None
            return rows[int(name[1:])], address, text[found.start(name) :]
    return None


@cache
def _compiled() -> list[tuple[re.Pattern[str], tuple[Row, ...]]]:
    def either(rows: tuple[Row, ...]) -> str:
        return "|".join(f"(?P<r{index}>{row.pattern})" for index, row in enumerate(rows))

    return [
        (re.compile(f"(?:{prefix})(?:{either(rows)})", re.ASCII), rows)
        for prefix, rows in TABLE.items()
    ]
