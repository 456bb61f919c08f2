"""Check a host's GPUs. Whatever they do, this ends in a verdict."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from .._base.errors import GpuError
from .._hardware.count import Device
from .._hardware.scan import scan
from .._hardware.watchdog import HungReadError, watched
from . import cards
from .gpu import Examination, examine
from .verdict import REMEDIES, Fault, Verdict, fault_of

_DEVICES = "sys/bus/pci/devices"
# Each costs the watchdog's patience, and a stuck driver can hold up all of its GPUs.
_MOST_HANGS = 2


def check(
    sysroot: str,
    expected_gpus: int = 0,
    ignore: Collection[str] = (),
    devices: Sequence[Device] | None = None,
) -> Verdict:
    """`devices` are those of ansible_facts.gpu, where they have just been detected."""
    hangs: dict[str | None, str] = {}  # the path, by its GPU's address
    while True:
        try:
            verdict = watched(partial(_check, sysroot, expected_gpus, ignore, devices, hangs))
        except HungReadError as hang:
            owner = re.search(f"{_DEVICES}/([^/]+)", hang.path)
            address = owner[1] if owner else None
            hangs_again = address in hangs
            hangs[address] = hang.path
            if address and not hangs_again and len(hangs) < _MOST_HANGS:
                continue
            verdict = _given_up(hangs)
        except (GpuError, OSError) as error:
            verdict = Verdict(None, [], [], [str(error)])
        return verdict.ignoring(ignore)


def _check(
    sysroot: str,
    expected_gpus: int,
    ignore: Collection[str],
    devices: Sequence[Device] | None,
    hangs: Mapping[str | None, str],
) -> Verdict:
    recorded = cards.recorded_vendor()
    gpus = detect(sysroot, recorded) if devices is None else cards.counted(devices, "amd", recorded)
    amd = [gpu for gpu in gpus if gpu["vendor"] == "amd"]
    folder = os.path.join(sysroot, _DEVICES)
    if amd and not os.path.isdir(folder):
        raise GpuError(f"There is no {folder}. Mount sysfs, or correct the sysroot.")

    def look_at(gpu: Device) -> Examination:
        if path := hangs.get(gpu["address"]):
            return Examination([fault_of(gpu, "unresponsive", f"hangs a read of {path}")], [])
        return examine(gpu, f"{folder}/{gpu['address']}")

    # An ignored GPU is left alone: if it hangs, each run would leave a stuck reader behind.
    examined = [(gpu, look_at(gpu)) for gpu in amd if gpu["address"] not in ignore]
    faults = [fault for _gpu, found in examined for fault in found.faults]
    faults += _narrow_links(examined)
    if len(gpus) < expected_gpus:
        faults.insert(0, _missing(gpus, expected_gpus))
    errors = [error for _gpu, found in examined for error in found.errors]
    return Verdict(len(gpus), faults, [], errors)


def detect(sysroot: str, recorded: str) -> list[Device]:
    """The GPUs that count. A wedged one can make this hang."""
    hardware = scan(sysroot)
    if hardware.source is None and hardware.warnings:
        raise GpuError(" ".join(hardware.warnings))
    return cards.counted([vars(gpu) for gpu in hardware.devices], hardware.vendor, recorded)


def _missing(gpus: Sequence[Device], expected: int) -> Fault:
    """sysfs keeps no trace of a GPU that is gone, so the others' addresses are all there is."""
    places = f", at {', '.join(gpu['address'] for gpu in gpus)}" if gpus else ""
    message = f"{len(gpus)} of {expected} GPUs are on the PCI bus{places}. {REMEDIES['missing']}"
    return Fault("missing", None, message)


def _narrow_links(examined: Sequence[tuple[Device, Examination]]) -> Iterator[Fault]:
    """Not against the GPU's own maximum, which many a healthy host does not offer."""
    for gpu, found in examined:
        widest = max(
            other.lanes or 0
            for peer, other in examined
            if (peer["device_id"], peer["product_name"]) == (gpu["device_id"], gpu["product_name"])
        )
        if found.lanes and found.lanes < widest and not found.is_narrow_by_design:
            problem = f"has a PCIe link of x{found.lanes}, and another of its model has x{widest}"
            yield fault_of(gpu, "pcie_width", problem)


def _given_up(hangs: Mapping[str | None, str]) -> Verdict:
    faults = [
        Fault("unresponsive", address, f"Reading {path} hangs. {REMEDIES['unresponsive']}")
        for address, path in hangs.items()
    ]
    return Verdict(None, faults, [], ["Reads hang, so the check could not be finished."])
