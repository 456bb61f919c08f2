"""The firmware of the server, its GPUs and its RDMA NICs. No read here wakes a device.

It is no part of the scan, which the exporter and the health check repeat all day.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from .._system import sysfs
from .count import Device
from .nics import rdma_devices

# What makers leave in the fields that they do not fill.
_PLACEHOLDER = re.compile(
    r"(?i)to be filled.*|default string|system (product name|manufacturer|version)|super server"
    r"|not (specified|applicable|available)|o\.?e\.?m\.?|none|n/a|unknown|0?123456789.?|[x-]+"
)
# Old kernels give 0 for a part that the GPU lacks. A NIC that is off the bus reads as all ones.
_NO_VERSION = re.compile(r"(0x)?[0.]+|65535\.65535\.65535")


class Alike(TypedDict):
    """Devices of one model with the same firmware. An entry each would slow the controller."""

    pci_id: str | None
    revision: str | None
    board_id: str | None
    versions: dict[str, str]
    addresses: list[str]


class Firmware(TypedDict):
    server_model: str | None
    bios_version: str | None
    gpus: list[Alike]
    nics: list[Alike]


def read_firmware(sysroot: str, gpus: Sequence[Device]) -> Firmware:
    return Firmware(
        server_model=server_model(sysroot),
        bios_version=bios_version(sysroot),
        gpus=_merged(_gpu(sysroot, gpu) for gpu in gpus),
        nics=_merged(_nics(sysroot)),
    )


def server_model(sysroot: str) -> str | None:
    """A server that was built from parts has only its board's name."""
    for maker, name in (("sys_vendor", "product_name"), ("board_vendor", "board_name")):
        if model := _dmi(sysroot, name):
            return " ".join(filter(None, (_dmi(sysroot, maker), model)))
    return None


def bios_version(sysroot: str) -> str | None:
    return _dmi(sysroot, "bios_version")


def part_name(path: str) -> str:
    return os.path.basename(path).removesuffix("_fw_version")


def _dmi(sysroot: str, name: str) -> str | None:
    return _read(os.path.join(sysroot, "sys/class/dmi/id", name))


def _read(path: str) -> str | None:
    text = sysfs.read_line(path)
    return None if text is None or _PLACEHOLDER.fullmatch(text) else text


def _gpu(sysroot: str, gpu: Device) -> Alike:
    folder = os.path.join(sysroot, "sys/bus/pci/devices", gpu["address"])
    files = {}
    if gpu["driver"] == "amdgpu":  # It answers these from memory, also for a GPU that sleeps.
        files = {"vbios": f"{folder}/vbios_version", "vbios_build": f"{folder}/vbios_build"}
        for name in sorted(sysfs.list_names(f"{folder}/fw_version")):
            files[part_name(name)] = f"{folder}/fw_version/{name}"
    return Alike(
        pci_id=gpu["device_id"] and f"{gpu['vendor_id']}:{gpu['device_id']}",
        revision=gpu["revision"],
        board_id=_subsystem(folder),
        versions=_versions(files),
        addresses=[gpu["address"]],
    )


def _nics(sysroot: str) -> Iterator[Alike]:
    found = {address: device for device, address in rdma_devices(sysroot) if address}
    for address, device in sorted(found.items()):
        folder = f"{device}/device"
        yield Alike(
            pci_id=_ids(folder, "vendor", "device"),
            revision=_ids(folder, "revision"),
            board_id=_read(f"{device}/board_id") or _subsystem(folder),
            versions=_versions({"firmware": f"{device}/fw_ver"}),
            addresses=[address],
        )


def _subsystem(folder: str) -> str | None:
    return _ids(folder, "subsystem_vendor", "subsystem_device")


def _ids(folder: str, *names: str) -> str | None:
    ids = [(sysfs.read_line(f"{folder}/{name}") or "").removeprefix("0x") for name in names]
    return ":".join(ids) if all(ids) else None


def _versions(files: dict[str, str]) -> dict[str, str]:
    texts = ((part, _read(path)) for part, path in files.items())
    return {part: text for part, text in texts if text and not _NO_VERSION.fullmatch(text)}


def _merged(devices: Iterable[Alike]) -> list[Alike]:
    merged: dict[object, Alike] = {}
    for each in devices:
        key = (each["pci_id"], each["revision"], each["board_id"], *each["versions"].items())
        if merged.setdefault(key, each) is not each:
            merged[key]["addresses"] += each["addresses"]
    return list(merged.values())
