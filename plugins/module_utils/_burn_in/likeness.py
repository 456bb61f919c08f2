"""Which figures may be compared. Links differ by design, so each has a path to tell its like."""

from __future__ import annotations

import os

from .._exporter import link
from .._exporter.card import Card
from .._hardware import kfd
from .._hardware.count import Device
from .._health.sight import DEVICES
from .._system.active_rocm import active_rocm


class Likeness:
    def __init__(self, sysroot: str, server: str | None) -> None:
        self._sysroot, self._xgmi = sysroot, kfd.read_xgmi_links(sysroot)
        rocm = active_rocm("/")
        self._setting = (server and f"in {server}", rocm and f"ROCm {rocm}")

    def kind(self, gpu: Device) -> str:
        modes = "/".join(filter(None, (gpu["compute_partition"], gpu["memory_partition"])))
        driver = gpu["driver_version"] and f"amdgpu {gpu['driver_version']}"
        model = f"{gpu['product_name']} [{gpu['device_id']}]"
        return ", ".join(filter(None, (model, modes, *self._setting, driver)))

    def slot(self, gpu: Device) -> str:
        """What the slot offers, and not what the link has come up with."""
        card = Card(gpu["address"], os.path.join(self._sysroot, DEVICES, gpu["address"]))
        port = link.bridges(card)[-1]
        lanes, speed = (card.text(f"{port}max_link_{each}") for each in ("width", "speed"))
        return " ".join(filter(None, (lanes and f"x{lanes}", speed)))

    def between(self, gpu: Device, peer: Device) -> str:
        """A way over PCIe or through other GPUs is like none but the same one in another host."""
        bandwidth = self._xgmi.get((_minor(gpu), _minor(peer)))
        if bandwidth:
            return f"XGMI of {bandwidth / 1000:g} GB/s"
        # KFD gives no bandwidth between partitioned GPUs, which are all fully meshed.
        if bandwidth == 0 and len(gpu["partitions"]) > 1:
            return "XGMI"
        return f"{gpu['address']} to {peer['address']}"


def _minor(gpu: Device) -> int:
    return int(gpu["render_nodes"][0].rpartition("renderD")[2])
