"""Which GPUs the check counts. sysfs keeps no trace of a lost card, so its vendor is recorded."""

from __future__ import annotations

from collections.abc import Sequence

from .._hardware.count import Device, counted_gpus
from .._system.files import read_file

PATH = "/var/lib/gpu-health/cards"


def recorded_vendor() -> str:
    """Of the cards that the role found on this host. Empty, if it has found none."""
    return (read_file(PATH) or "").strip()


def counted(devices: Sequence[Device], node_vendor: str, recorded: str) -> list[Device]:
    """AMD's cards, whatever else the host holds. Only cards count where there have been any."""
    cards = [gpu for gpu in devices if not gpu["integrated"]]
    vendor = "amd" if any(gpu["vendor"] == "amd" for gpu in cards) else recorded or node_vendor
    return counted_gpus({"vendor": vendor, "devices": cards if recorded else devices})


def vendor_of(gpus: Sequence[Device]) -> str:
    """What to record for these counted GPUs, in the words of ansible_facts.gpu.vendor."""
    vendor = next((str(gpu["vendor"]) for gpu in gpus if not gpu["integrated"]), "")
    return vendor if vendor in ("", "amd", "nvidia") else "unknown"
