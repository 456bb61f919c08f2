"""One collection: find the AMD GPUs, read each on its own, and report how that went."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial

from .._base.errors import GpuError
from .._hardware import classify, pci, scan
from .._system import sysfs
from .._system.active_rocm import active_rocm
from . import metrics
from .card import Card
from .health import read_verdict
from .numbering import Numbering
from .readers import Readers
from .sensors import read_sensors

STATES = (
    *("ok", "suspended", "resetting", "unresponsive"),
    *("failed", "no_compute", "no_driver", "other_driver"),
)
# Detection and the sensors can each take this long within Prometheus's default of 10 seconds.
TIMEOUT = 4.0


class Collector:
    def __init__(self, sysroot: str, readers: Readers, state_folder: str | None = None) -> None:
        self._sysroot, self._readers = sysroot, readers
        self._devices = os.path.join(sysroot, "sys/bus/pci/devices")
        self._numbering = Numbering(state_folder)

    def collect(self) -> tuple[list[metrics.Sample], list[str]]:
        """The samples, and a line for each read that failed."""
        start = time.monotonic()
        gpus, errors = self._detect()
        try:
            self._numbering.notice(gpus)
        except GpuError as error:
            errors.append(str(error))
        cards = {address: self._card(address, gpu) for address, gpu in gpus.items()}
        jobs: dict[str, Callable[[], str | None]] = {
            address: partial(_read_card, card, gpus[address]) for address, card in cards.items()
        }
        # /opt/rocm can be on a file server, and hang like a GPU.
        answers = self._readers.run({**jobs, "rocm": self._rocm_version})

        samples: list[metrics.Sample] = [(metrics.GPUS, (), len(cards))]
        for address, card in cards.items():
            if address not in answers:
                card.fail(card.last_file, "no answer" if card.last_file else "still stuck")
            state = answers.get(address, "unresponsive")
            samples.append(_info(card, address, gpus[address]))
            samples += [(metrics.STATE, (card.name, name), name == state) for name in STATES]
            samples += card.samples
            errors += card.errors
        if "rocm" not in answers:
            errors.append("the ROCm version could not be read in time")
        elif version := answers["rocm"]:
            samples.append((metrics.ROCM, (version,), 1))
        samples += read_verdict(self._sysroot)
        samples += [
            (metrics.ERRORS, (), len(errors)),
            (metrics.DURATION, (), time.monotonic() - start),
            (metrics.COLLECTED, (), time.time()),
        ]
        return samples, errors

    def _card(self, address: str, gpu: scan.Gpu | None) -> Card:
        target = gpu.gfx_target if gpu else None
        return Card(self._numbering.name(address), f"{self._devices}/{address}", target or "")

    def _rocm_version(self) -> str | None:
        roots = dict.fromkeys((self._sysroot, "/"))
        return next(filter(None, map(active_rocm, roots)), None)

    def _detect(self) -> tuple[dict[str, scan.Gpu | None], list[str]]:
        """The AMD GPUs by address, in PCI order."""
        if found := self._readers.run({"scan": partial(scan.scan, self._sysroot)}):
            return {gpu.address: gpu for gpu in found["scan"].devices if gpu.vendor == "amd"}, []
        # The driver holds the scan up. The bus answers without it, though with addresses only.
        if listed := self._readers.run({"bus": self._gpus_on_the_bus}, patience=0.25):
            return dict.fromkeys(listed["bus"]), ["the driver did not describe its GPUs in time"]
        return dict.fromkeys(self._gpus_by_their_links()), ["the PCI bus was not listed in time"]

    def _gpus_on_the_bus(self) -> list[str]:
        return [
            str(device.address)
            for device in pci.read_bus(self._sysroot).devices
            if device.vendor_id == classify.AMD
            and classify.is_gpu(device, listed=False)
            and not classify.is_hosted_vf(device)
        ]

    def _gpus_by_their_links(self) -> list[str]:
        """This opens no device's file, so it cannot hang."""
        return [
            address
            for address in sorted(sysfs.list_names(self._devices), key=lambda at: (len(at), at))
            if address in self._numbering.addresses
            or sysfs.link_name(f"{self._devices}/{address}/driver") == "amdgpu"
        ]


def _read_card(card: Card, gpu: scan.Gpu | None) -> str:
    if gpu is None:
        card.read("vendor")  # If this GPU is what held the scan up, it shows as unresponsive.
    driver = gpu.driver if gpu else sysfs.link_name(f"{card.path}/driver")
    if driver != "amdgpu":
        return "other_driver" if driver else "no_driver"
    vbios = card.text("vbios_version")  # The driver has it in memory, so this wakes nothing.
    card.vbios = vbios if vbios.isprintable() else ""
    fault, power = gpu.fault if gpu else None, sysfs.power_status(card.path)
    if power == "error":
        card.fail("power/runtime_status", "the GPU failed to suspend or to resume")
        return "failed"
    if power in sysfs.ASLEEP:
        return fault or "suspended"
    read_sensors(card)
    if card.dead:
        return "failed"
    if not card.refused:
        if not card.samples:
            card.fail("", "no sensor could be read")
        return fault or "ok"
    # A GPU that has just dozed off, or is waking, refuses in the same way as one in reset.
    power = card.text("power/runtime_status")
    return "suspended" if power in ("suspending", "suspended", "resuming") else "resetting"


def _info(card: Card, address: str, gpu: scan.Gpu | None) -> metrics.Sample:
    if gpu is None:
        return metrics.INFO, (card.name, address), 1
    identity = (gpu.product_name, gpu.gfx_target, card.vbios, gpu.driver, gpu.driver_version)
    modes = (gpu.compute_partition, gpu.memory_partition)
    labels = (card.name, address, *identity, *modes, gpu.serial_number, gpu.unique_id)
    return metrics.INFO, tuple(label or "" for label in labels), 1
