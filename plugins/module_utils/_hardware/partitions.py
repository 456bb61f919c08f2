"""GPUs that have fewer partitions than their compute mode gives."""

from __future__ import annotations

from collections.abc import Sequence

from .count import Device

_BY_MODE = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4}
# CPX gives one for each compute die.
_DIES = {"74a0": 6, **dict.fromkeys(("74a1", "74a5", "75a0", "75a3"), 8)}

REMEDY = (
    "The kernel may have run out of its 64 DRM devices. If the BMC's driver, ast or mgag200, "
    "holds one, blacklist it and reboot."
)


def shortfall(gpu: Device, gpus: Sequence[Device]) -> str | None:
    """Where the mode does not tell, others of its model with partitions of that size do."""
    mode, found = gpu["compute_partition"], len(gpu["partitions"])
    if not found or gpu["virtual_function"]:
        return None
    due = (_DIES.get(gpu["device_id"]) if mode == "CPX" else _BY_MODE.get(mode)) or max(
        len(other["partitions"]) for other in gpus if _shape(other) == _shape(gpu)
    )
    return f"has {found} of the {due} partitions that its mode gives" if found < due else None


def _shape(gpu: Device) -> tuple[str, int]:
    return gpu["device_id"], (gpu["compute_units"] or 0) // (len(gpu["partitions"]) or 1)
