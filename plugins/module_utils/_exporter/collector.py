"""One collection: find the AMD GPUs, read each on its own, and report how that went."""

from __future__ import annotations

import os
import time
from functools import partial

from .._hardware import classify, pci, scan, sysfs
from . import metrics, rocm
from .card import Card
from .readers import Readers
from .sensors import read_sensors

STATES = ("ok", "suspended", "resetting", "unresponsive", "no_driver", "other_driver")
# Detection and the sensors can each take this long within Prometheus's default of 10 seconds.
TIMEOUT = 4.0


class Collector:
    def __init__(self, sysroot: str, readers: Readers) -> None:
        self._sysroot, self._readers = sysroot, readers

    def collect(self) -> tuple[list[metrics.Sample], list[str]]:
        """The samples, and a line for each read that failed."""
        start = time.monotonic()
        gpus, errors = self._detect()
        devices = os.path.join(self._sysroot, "sys/bus/pci/devices")
        cards = {
            address: Card(f"card{index}", f"{devices}/{address}")
            for index, address in enumerate(gpus)
        }
        states: dict[str, str] = {}

        def read(address: str) -> None:
            states[address] = _read_card(cards[address], gpus[address])

        jobs = {address: partial(read, address) for address in cards}
        # /opt/rocm can be on a file server, and hang like a GPU.
        versions: list[str | None] = []
        roots = dict.fromkeys((self._sysroot, "/"))
        finished = self._readers.run(
            {**jobs, "rocm": lambda: versions.extend(map(rocm.installed_version, roots))}
        )
        samples: list[metrics.Sample] = [(metrics.GPUS, (), len(cards))]
        for address, card in cards.items():
            state = states[address] if address in finished else "unresponsive"
            if state == "unresponsive":
                card.fail(
                    card.last_file, "no answer" if card.last_file else "a read is still stuck"
                )
            samples.append(_info(card, address, gpus[address]))
            samples += [(metrics.STATE, (card.name, name), name == state) for name in STATES]
            samples += card.samples
            errors += card.errors
        if "rocm" not in finished:
            errors.append("the ROCm version could not be read in time")
        elif version := next(filter(None, versions), None):
            samples.append((metrics.ROCM, (version,), 1))
        samples += [
            (metrics.ERRORS, (), len(errors)),
            (metrics.DURATION, (), time.monotonic() - start),
            (metrics.COLLECTED, (), time.time()),
        ]
        return samples, errors

    def _detect(self) -> tuple[dict[str, scan.Gpu | None], list[str]]:
        """The AMD GPUs by address, in PCI order."""
        found: list[scan.Gpu] = []
        if self._readers.run({"scan": lambda: found.extend(scan.scan(self._sysroot).devices)}):
            return {gpu.address: gpu for gpu in found if gpu.vendor == "amd"}, []
        # The driver holds the scan up. The bus answers without it, though with addresses only.
        addresses = (
            str(device.address)
            for device in pci.read_bus(self._sysroot).devices
            if device.vendor_id == classify.AMD
            and classify.is_gpu(device, listed=False)
            and not classify.is_hosted_vf(device)
        )
        return dict.fromkeys(addresses), ["the driver did not describe its GPUs in time"]


def _read_card(card: Card, gpu: scan.Gpu | None) -> str:
    driver = gpu.driver if gpu else sysfs.link_name(f"{card.path}/driver")
    if driver != "amdgpu":
        return "other_driver" if driver else "no_driver"
    vbios = card.text("vbios_version")  # The driver has it in memory, so this wakes nothing.
    card.vbios = vbios if vbios.isprintable() else ""
    if sysfs.is_asleep(card.path):
        return "suspended"
    read_sensors(card)
    if not card.refused:
        if not card.samples:
            card.fail("", "no sensor could be read")
        return "ok"
    # A GPU that has just dozed off, or is waking, refuses in the same way as one in reset.
    power = card.text("power/runtime_status")
    return "suspended" if power in ("suspending", "suspended", "resuming") else "resetting"


def _info(card: Card, address: str, gpu: scan.Gpu | None) -> metrics.Sample:
    if gpu is None:
        return metrics.INFO, (card.name, address), 1
    identity = (gpu.product_name, gpu.gfx_target, card.vbios, gpu.driver, gpu.driver_version)
    labels = (card.name, address, *identity, gpu.compute_partition, gpu.memory_partition)
    return metrics.INFO, tuple(label or "" for label in labels), 1
