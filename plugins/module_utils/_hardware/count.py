"""Which of a host's GPUs count: for its labels, its GRES, its ROCm targets and the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Device = Mapping[str, Any]  # an entry of ansible_facts.gpu.devices

COMPUTE_DRIVERS = {"amd": "amdgpu", "nvidia": "nvidia"}


def counted_gpus(gpu: Mapping[str, Any]) -> list[Device]:
    """Those of the node's vendor. A processor's graphics count only where there are no others."""
    own = vendors_gpus(gpu)
    return [device for device in own if not device["integrated"]] or own


def usable_gpus(devices: Sequence[Device]) -> list[Device]:
    """Those to offer to a scheduler. Until their driver is loaded, all are taken to be usable."""
    if all(device.get("awaits_driver", not device.get("driver")) for device in devices):
        return list(devices)
    return [
        device
        for device in devices
        if device["driver"] == COMPUTE_DRIVERS.get(device["vendor"], device["driver"])
        and device["driver"] not in (None, "vfio-pci")
        and not device.get("fault")  # Facts from an older cache lack it.
    ]


def vendors_gpus(gpu: Mapping[str, Any]) -> list[Device]:
    return [device for device in gpu["devices"] if _node_vendor(device) == gpu["vendor"]]


def _node_vendor(device: Device) -> str | None:
    if device["vendor"] in ("amd", "nvidia"):
        return str(device["vendor"])
    return None if device["integrated"] else "unknown"
