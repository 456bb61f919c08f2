"""gpu_metrics tables, laid out from the order of the fields and not from the parser's offsets."""

import struct
from ctypes import Structure, c_uint16, c_uint32, c_uint64, sizeof

_KINDS = {"H": c_uint16, "I": c_uint32, "Q": c_uint64}
RESIDENCIES = ("prochot", "power", "socket_thermal", "vr_thermal", "hbm_thermal")

# Each entry is a count, a type and, where the exporter reads it, a name.
_LINKS = "1I 1H:pcie_lanes 1H:pcie_speed 2H 2I 3Q 1Q:pcie_replays 1Q"
_XGMI = "8Q:xgmi_read 8Q:xgmi_written"
_TICKS = " ".join(f"1I:{name}" for name in ("ticks", *RESIDENCIES))
_WITH_LINK_STATUS = f"6H 1Q 1Q:energy 1Q {_TICKS} {_LINKS} 2I {_XGMI} 8H:xgmi_up 1H 1Q 22H"
LAYOUTS = {
    3: "10H 1Q:energy 1Q 14H 1I:throttle_status 1H 1H:pcie_lanes 1H:pcie_speed 1H 2I"
    " 4H:hbm_temperature 1Q 4H 1Q:throttle_reasons",
    4: f"10H 1Q:energy 1Q 1I:throttle_status {_LINKS} {_XGMI} 1Q 22H",
    5: f"42H 1Q:energy 1Q 1I:throttle_status {_LINKS} 2I {_XGMI} 1Q 22H",
    6: f"6H 1Q:energy 1Q {_TICKS} {_LINKS} 2I {_XGMI} 1Q 22H {8 * 21}Q 1I",
    7: f"{_WITH_LINK_STATUS} {8 * 29}Q 1I",
    8: f"{_WITH_LINK_STATUS} {8 * 55}Q 1I",
}
# Version 1.9: a field's ID and type.
TAGS = {
    "hotspot": (0, "H"),
    "energy": (7, "Q"),
    "ticks": (9, "Q"),
    **{name: (10 + index, "Q") for index, name in enumerate(RESIDENCIES)},
    "pcie_lanes": (16, "H"),
    "pcie_speed": (17, "H"),
    "pcie_replays": (25, "Q"),
    "xgmi_read": (29, "Q"),
    "xgmi_written": (30, "Q"),
    "xgmi_up": (31, "H"),
    "vcn_busy": (42, "H"),
    "hbm_temperature": (48, "H"),
}

BUSY = {
    "hotspot": [61],
    "energy": [5000 * 2**16],
    "hbm_temperature": [50, 51, 52, 53],
    "throttle_status": [4],
    "throttle_reasons": [1 << 36],
    "ticks": [90_000],
    **{name: [100 * index] for index, name in enumerate(RESIDENCIES, start=1)},
    "pcie_lanes": [16],
    "pcie_speed": [320],
    "pcie_replays": [7],
    "xgmi_read": [1000 + link for link in range(8)],
    "xgmi_written": [2000 + link for link in range(8)],
    "vcn_busy": [1, 2, 3],
    "xgmi_up": [0xFFFF, 1, 1, 1, 1, 1, 1, 0],
}


def table(minor, values=BUSY):
    """Version 1.`minor`. What `values` leaves out is all ones, as the driver leaves it."""
    if minor == 9:
        return _tagged(values)
    fields = [("header", c_uint32)]
    for index, entry in enumerate(LAYOUTS[minor].split()):
        shape, _colon, name = entry.partition(":")
        fields.append((name or f"unread{index}", _KINDS[shape[-1]] * int(shape[:-1])))
    layout = type("Layout", (Structure,), {"_fields_": fields})
    blob = layout.from_buffer_copy(b"\xff" * sizeof(layout))
    for name in values.keys() & dict(fields).keys():
        getattr(blob, name)[:] = values[name]
    return struct.pack("<HBB", sizeof(layout), 1, minor) + bytes(blob)[4:]


def _tagged(values):
    records = [
        struct.pack(
            f"<Q{len(values[name])}{kind}",
            len(values[name]) | ident << 10 | "BbHhIiQq".index(kind) << 20 | 2 << 24,
            *values[name],
        )
        for name, (ident, kind) in TAGS.items()
        if name in values
    ]
    body = b"".join(records)
    return struct.pack("<HBBI", 8 + len(body), 1, 9, len(records)) + body
