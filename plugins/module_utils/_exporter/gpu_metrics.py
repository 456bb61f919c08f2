"""Decode amdgpu's binary gpu_metrics table, versions 1.3 to 1.9 (kgd_pp_interface.h)."""

from __future__ import annotations

import struct

# A field's values. One that the firmware left unset is None.
Table = dict[str, list["int | None"]]

RESIDENCIES = ("prochot", "power", "socket_thermal", "vr_thermal", "hbm_thermal")

_HEADER = struct.Struct("<HBB")
_SIZES = {3: 120, 4: 288, 5: 360, 6: 1664, 7: 2208, 8: 3872}
_FIXED: dict[str, tuple[str, int, dict[int, int]]] = {
    # field: type, count, and the offset in each version 1.N that has it
    "energy": ("Q", 1, {3: 24, 4: 24, 5: 88, 6: 16, 7: 24, 8: 24}),
    "hbm_temperature": ("H", 4, {3: 88}),
    "throttle_status": ("I", 1, {3: 68, 4: 40, 5: 104}),
    "throttle_reasons": ("Q", 1, {3: 112}),
    "ticks": ("I", 1, {6: 32, 7: 40, 8: 40}),
    "prochot": ("I", 1, {6: 36, 7: 44, 8: 44}),
    "power": ("I", 1, {6: 40, 7: 48, 8: 48}),
    "socket_thermal": ("I", 1, {6: 44, 7: 52, 8: 52}),
    "vr_thermal": ("I", 1, {6: 48, 7: 56, 8: 56}),
    "hbm_thermal": ("I", 1, {6: 52, 7: 60, 8: 60}),
    "pcie_lanes": ("H", 1, {3: 74, 4: 48, 5: 112, 6: 60, 7: 68, 8: 68}),
    "pcie_speed": ("H", 1, {3: 76, 4: 50, 5: 114, 6: 62, 7: 70, 8: 70}),
    "pcie_replays": ("Q", 1, {4: 88, 5: 152, 6: 104, 7: 112, 8: 112}),
    "xgmi_read": ("Q", 8, {4: 104, 5: 176, 6: 128, 7: 136, 8: 136}),
    "xgmi_written": ("Q", 8, {4: 168, 5: 240, 6: 192, 7: 200, 8: 200}),
    "xgmi_up": ("H", 8, {7: 264, 8: 264}),
}

# Version 1.9 describes itself: each field comes with its ID, type and count.
_TAGGED = 9
_TYPES = "BbHhIiQq"
_IDS = {
    7: "energy",
    9: "ticks",
    **dict(enumerate(RESIDENCIES, start=10)),
    16: "pcie_lanes",
    17: "pcie_speed",
    25: "pcie_replays",
    29: "xgmi_read",
    30: "xgmi_written",
    31: "xgmi_up",
    48: "hbm_temperature",
}


class DamagedTableError(Exception):
    pass


def parse(blob: bytes) -> Table:
    """A version that is not known here gives no fields."""
    try:
        size, major, minor = _HEADER.unpack_from(blob)
        if major != 1 or (minor not in _SIZES and minor != _TAGGED):
            return {}
        if len(blob) < size or size != _SIZES.get(minor, size):
            raise DamagedTableError(f"version 1.{minor} with {len(blob)} of {size} bytes")
        if minor == _TAGGED:
            return _parse_tagged(blob[:size])
        return {
            field: _values(blob, offsets[minor], kind, count)
            for field, (kind, count, offsets) in _FIXED.items()
            if minor in offsets
        }
    except struct.error as error:
        raise DamagedTableError("the table ends early") from error


def first(table: Table, field: str) -> int | None:
    return table[field][0] if field in table else None


def version(blob: bytes) -> tuple[int, ...]:
    return tuple(blob[2:4])


def _parse_tagged(blob: bytes) -> Table:
    table = {}
    (fields,) = struct.unpack_from("<I", blob, _HEADER.size)
    offset = _HEADER.size + 4
    for _field in range(fields):
        (tag,) = struct.unpack_from("<Q", blob, offset)
        count, ident, type_index = tag & 0x3FF, tag >> 10 & 0x3FF, tag >> 20 & 0xF
        if type_index >= len(_TYPES):
            raise DamagedTableError(f"field {ident} has an unknown type")
        kind = _TYPES[type_index]
        if ident in _IDS and count:
            table[_IDS[ident]] = _values(blob, offset + 8, kind, count)
        offset += 8 + count * struct.calcsize(f"<{kind}")
    if offset > len(blob):
        raise DamagedTableError("the table ends early")
    return table


def _values(blob: bytes, offset: int, kind: str, count: int) -> list[int | None]:
    (unset,) = struct.unpack_from(f"<{kind}", b"\xff" * 8)
    values = struct.unpack_from(f"<{count}{kind}", blob, offset)
    return [None if value == unset else value for value in values]
