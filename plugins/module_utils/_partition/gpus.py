"""The GPUs' partition modes as the driver shows them, and which of them it would accept."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .._base.errors import GpuError
from .._hardware.count import Device, counted_gpus
from .._system import sysfs
from .settings import COMPUTE_MODES, MEMORY_MODES

# The driver lists only the compute modes that fit the present memory mode. For any other memory
# mode, these are its rules (aqua_vanjaram.c). QPX and CPX fit all, but on gfx942 not NPS2.
_FITS_ONLY = {"SPX": ("NPS1",), "DPX": ("NPS1", "NPS2"), "TPX": ("NPS1", "NPS4")}
_PARTITIONED_TARGETS = re.compile(r"gfx9[45].|gfx125.")
_MI300A = "74a0"


class Gpu(NamedTuple):
    facts: Device
    folder: str
    compute: str | None
    memory: str | None
    compute_modes: list[str]
    memory_modes: list[str]

    @property
    def address(self) -> str:
        return str(self.facts["address"])

    @property
    def modes(self) -> str:
        return f"{self.compute or 'unknown'}/{self.memory or 'unknown'}"

    @property
    def has_files(self) -> bool:
        return os.path.lexists(f"{self.folder}/current_compute_partition")

    @property
    def is_up(self) -> bool:
        """The files appear early in the driver's start, and KFD's nodes at its end."""
        return bool(self.compute and self.memory and self.facts["partitions"])

    @property
    def is_apu(self) -> bool:
        return bool(self.facts["device_id"] == _MI300A)

    @property
    def obstacle(self) -> str | None:
        """Why no amdgpu, however new, could partition it."""
        driver, target = self.facts["driver"], self.facts["gfx_target"]
        if self.facts["virtual_function"]:
            return "a virtual function has the modes that its hypervisor sets"
        if driver not in (None, "amdgpu"):
            return f"{driver} holds it, and only amdgpu sets partition modes"
        if not self.has_files and target and not _PARTITIONED_TARGETS.fullmatch(target):
            return "only the Instinct MI300 and later have partition modes"
        return None

    def compute_modes_under(self, memory: str | None) -> list[str]:
        if memory == self.memory:
            return [m for m in COMPUTE_MODES if m == self.compute or m in self.compute_modes]
        # TPX needs the six dies of an MI300A, whose memory mode is fixed.
        unlisted = {m for m in COMPUTE_MODES if m != "TPX" and not self._fits(m, self.memory)}
        known = {*self.compute_modes, *unlisted} if memory in self.memory_modes else set()
        return [mode for mode in COMPUTE_MODES if mode in known and self._fits(mode, memory)]

    def pairs(self) -> list[str]:
        return [
            f"{compute}/{memory}"
            for memory in dict.fromkeys((*self.memory_modes, self.memory))
            for compute in self.compute_modes_under(memory)
        ]

    def _fits(self, compute: str, memory: str | None) -> bool:
        if compute in _FITS_ONLY:
            return memory in _FITS_ONLY[compute]
        return (self.facts["gfx_target"], memory) != ("gfx942", "NPS2")


def read_gpus(devices: Iterable[Device], sysroot: str) -> list[Gpu]:
    """`devices` are those of the facts. The modes are read anew."""
    return [_read(facts, sysroot) for facts in counted_gpus({"vendor": "amd", "devices": devices})]


def select(gpus: Sequence[Gpu], names: Sequence[str]) -> list[Gpu]:
    """Without names, all but those that are passed to guests."""
    if not names:
        return [gpu for gpu in gpus if gpu.facts["driver"] != "vfio-pci"] or list(gpus)
    known = {name: gpu for number, gpu in enumerate(gpus) for name in (str(number), gpu.address)}
    if unknown := [name for name in names if name not in known]:
        present = ", ".join(f"{number} ({gpu.address})" for number, gpu in enumerate(gpus))
        raise GpuError(
            f"gpu_partition_devices names {', '.join(unknown)}, which this host lacks. "
            f"Choose from its AMD GPUs: {present or 'none'}."
        )
    return [gpu for gpu in gpus if any(known[name] is gpu for name in names)]


def grouped(gpus: Iterable[Gpu], describe: Callable[[Gpu], str | None]) -> dict[str, str]:
    """The addresses of the GPUs that share each description, so that it is given once."""
    groups: dict[str, list[str]] = {}
    for gpu in gpus:
        if text := describe(gpu):
            groups.setdefault(text, []).append(gpu.address)
    return {text: ", ".join(addresses) for text, addresses in groups.items()}


def _read(facts: Device, sysroot: str) -> Gpu:
    folder = os.path.join(sysroot, "sys/bus/pci/devices", facts["address"])
    asleep = sysfs.power_status(folder) in sysfs.ASLEEP

    def read(name: str) -> str | None:
        return None if asleep else sysfs.read_line(f"{folder}/{name}_partition")

    def offered(kind: str, modes: Sequence[str]) -> list[str]:
        listed = re.findall(r"\w+", read(f"available_{kind}") or "")
        return [mode for mode in modes if mode in listed]

    return Gpu(
        facts,
        folder,
        read("current_compute"),
        read("current_memory"),
        offered("compute", COMPUTE_MODES),
        offered("memory", MEMORY_MODES),
    )
