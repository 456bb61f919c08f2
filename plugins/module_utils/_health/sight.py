"""One look at a host's GPUs and ports. Whatever they do, it ends."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from .._base.errors import GpuError
from .._hardware import partitions
from .._hardware.count import Device
from .._hardware.scan import scan
from .._hardware.watchdog import HungReadError, watched
from .._system import sysfs
from . import cards, rdma, xgmi
from .gpu import Examination, examine
from .memory import Gpu, Port
from .messages import ADDRESS
from .verdict import Problem

DEVICES = "sys/bus/pci/devices"
# Each costs the watchdog's patience, and a stuck driver can hold up all of its GPUs.
_MOST_HANGS = 2

_Examined = Sequence[tuple[Device, Examination]]


@dataclass
class Sight:
    problems: list[Problem] = field(default_factory=list)  # with the warnings
    errors: list[str] = field(default_factory=list)
    gpus: dict[str, Gpu] | None = None  # those that count, unless they could not be listed
    bystanders: list[str] = field(default_factory=list)  # the other GPUs
    members: dict[str, xgmi.Member] = field(default_factory=dict)
    ports: dict[str, Port] | None = None


def look(sysroot: str, ignore: Collection[str], devices: Sequence[Device] | None = None) -> Sight:
    """`devices` are those of ansible_facts.gpu, where they have just been detected."""
    hangs: dict[str | None, str] = {}  # the path, by its GPU's address or rdma.FOLDER
    while True:
        try:
            return watched(partial(_look, sysroot, ignore, devices, hangs))
        except HungReadError as hang:
            owner = re.search(f"(?<={DEVICES}/)[^/]+|{rdma.FOLDER}", hang.path)
            place = owner[0] if owner else None
            hangs_again = place in hangs
            hangs[place] = hang.path
            if not place or hangs_again or len(hangs) >= _MOST_HANGS:
                problems = [_hang(*each) for each in hangs.items()]
                return Sight(problems, ["Reads hang, so the check could not be finished."])
        except (GpuError, OSError) as error:
            return Sight(errors=[str(error)])


def detect(sysroot: str, recorded: str) -> tuple[list[Device], list[Device]]:
    """The GPUs that count, and all. A wedged one can make this hang."""
    hardware = scan(sysroot)
    if hardware.source is None and hardware.warnings:
        raise GpuError(" ".join(hardware.warnings))
    devices: list[Device] = [vars(gpu) for gpu in hardware.devices]
    return cards.counted(devices, hardware.vendor, recorded), devices


def _look(
    sysroot: str,
    ignore: Collection[str],
    devices: Sequence[Device] | None,
    hangs: Mapping[str | None, str],
) -> Sight:
    recorded = cards.recorded_vendor()
    if devices is None:
        gpus, devices = detect(sysroot, recorded)
    else:
        gpus = cards.counted(devices, "amd", recorded)
    folder = os.path.join(sysroot, DEVICES)
    has_sysfs = os.path.isdir(folder)
    if not has_sysfs and any(gpu["vendor"] == "amd" for gpu in gpus):
        raise GpuError(f"There is no {folder}. Mount sysfs, or correct the sysroot.")
    kernel = sysfs.read_line(os.path.join(sysroot, "proc/sys/kernel/osrelease")) or ""
    # An ignored GPU is left alone: if it hangs, each run would leave a stuck reader behind.
    examined = [
        (gpu, examine(gpu, f"{folder}/{gpu['address']}", kernel))
        for gpu in gpus
        if has_sysfs and gpu["address"] not in (*ignore, *hangs)
    ]
    own = [problem for _gpu, found in examined for problem in found.problems]
    shared = (*_hive_events(examined), *_narrow_links(examined), *_short_partitions(gpus))
    return Sight(
        [*(_hang(*each) for each in hangs.items()), *own, *shared],
        [error for _gpu, found in examined for error in found.errors],
        {gpu["address"]: _identity(gpu, folder) for gpu in gpus},
        [device["address"] for device in devices if device not in gpus],
        {gpu["address"]: found.member for gpu, found in examined if found.member},
        None if rdma.FOLDER in hangs else rdma.read_ports(sysroot),
    )


def _hang(place: str | None, path: str) -> Problem:
    text = f"has hung a read of {path}"
    if place == rdma.FOLDER:
        return Problem("rdma", None, text, is_inferred=True)
    return Problem("unresponsive", place, text, is_shared=not place)


def _identity(gpu: Device, folder: str) -> Gpu:
    path = ""
    with suppress(OSError):
        path = os.readlink(f"{folder}/{gpu['address']}")
    serial, unique = gpu.get("serial_number"), gpu.get("unique_id")
    bridges = re.findall(f"({ADDRESS})/", path)
    return Gpu(gpu["product_name"], gpu["device_id"], serial, unique, bridges)


def _hive_events(examined: _Examined) -> Iterator[Problem]:
    """Every GPU of a hive shows the same counts. One with errors of its own explains them."""
    hives: dict[str, list[tuple[str, Examination]]] = {}
    for gpu, found in examined:
        if found.hive_events:
            hive = (found.member and found.member.hive) or gpu["address"]
            hives.setdefault(hive, []).append((gpu["address"], found))
    for (address, first), *others in hives.values():
        findings = (first, *(found for _address, found in others))
        if any(problem.kind == "ecc" for found in findings for problem in found.problems):
            continue
        if others:
            text = f"has an XGMI hive, of {len(findings)} GPUs, that has had {first.hive_events}"
            yield Problem("ecc", None, text, is_shared=True)
        else:
            yield Problem("ecc", address, f"has had {first.hive_events}")


def _narrow_links(examined: _Examined) -> Iterator[Problem]:
    """Not against the GPU's own maximum, which many a healthy host does not offer."""
    widest: dict[tuple[str, str], int] = {}
    for gpu, found in examined:
        model = (gpu["device_id"], gpu["product_name"])
        widest[model] = max(widest.get(model, 0), found.lanes or 0)
    for gpu, found in examined:
        lanes = widest[gpu["device_id"], gpu["product_name"]]
        if found.lanes and found.lanes < lanes and not found.is_narrow_by_design:
            text = f"has a PCIe link of x{found.lanes}, and another of its model has x{lanes}"
            yield Problem("pcie_width", gpu["address"], text)


def _short_partitions(gpus: Sequence[Device]) -> Iterator[Problem]:
    for gpu in gpus:
        if text := partitions.shortfall(gpu, gpus):
            yield Problem("partitions", gpu["address"], text)
