"""List the PCI bus, from sysfs or else from /proc. Nothing read here touches a device."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._base.errors import GpuError
from .._system import sysfs

ADDRESS = re.compile(r"([0-9a-f]{4,}):([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])")
_PROC_LINE = re.compile(r"([0-9a-f]{2})([0-9a-f]{2})\t([0-9a-f]{4})([0-9a-f]{4})\t")
_PROC_DRIVER_COLUMN = 17
_ID = re.compile(r"0x[0-9a-fA-F]{1,8}")
# Bridges, performance counters and placeholders: most of a server's devices, and never a GPU.
_CHIPSET_CLASSES = (0x06, 0x11, 0x13)


class Address(NamedTuple):
    domain: int | None  # /proc has none
    bus: int
    slot: int
    function: int

    def __str__(self) -> str:
        domain = "" if self.domain is None else f"{self.domain:04x}:"
        return f"{domain}{self.bus:02x}:{self.slot:02x}.{self.function}"


class PciDevice(NamedTuple):
    address: Address
    vendor_id: int
    device_id: int | None
    pci_class: int | None  # base class and subclass
    driver: str | None
    path: str | None  # the device's sysfs folder


class Bus(NamedTuple):
    source: str | None
    devices: list[PciDevice]
    warnings: list[str]


def read_bus(sysroot: str) -> Bus:
    if not os.path.isdir(sysroot):
        raise GpuError(
            f"The sysroot {sysroot} is not a folder on this host. "
            "Set gpu_sysroot to the folder that holds sys/ and proc/, or leave it unset."
        )
    try:
        return _from_sysfs(sysroot) or _from_proc(sysroot) or _without_pci(sysroot)
    except OSError as error:
        raise GpuError(
            f"Cannot read {error.filename}: {error.strerror}. GPUs may be hidden there. "
            "Make it readable, or run as a user who can read it."
        ) from error


def _from_sysfs(sysroot: str) -> Bus | None:
    tree = os.path.join(sysroot, "sys/bus/pci/devices")
    try:
        names = os.listdir(tree)
    except FileNotFoundError:
        return None
    devices, unidentified = [], []
    for match in filter(None, map(ADDRESS.fullmatch, names)):
        address = Address(*(int(part, 16) for part in match.groups()))
        if device := _read_device(address, f"{tree}/{match[0]}"):
            devices.append(device)
        else:
            unidentified.append(match[0])
    if unidentified and not devices:
        raise GpuError(f"No device in {tree} has a readable vendor ID. Check how sysfs is mounted.")
    warnings = [
        f"PCI device {name} has no readable vendor ID and is not counted."
        for name in sorted(unidentified)
    ]
    return Bus("sysfs", sorted(devices, key=_by_address), warnings) if devices else None


def _read_device(address: Address, path: str) -> PciDevice | None:
    vendor_id = _read_id(path, "vendor", 4)
    if vendor_id is None:
        _raise_if_forbidden(f"{path}/vendor")
        return None
    pci_class = _read_id(path, "class", 6)
    if pci_class and pci_class >> 16 in _CHIPSET_CLASSES:
        return PciDevice(address, vendor_id, None, pci_class >> 8, None, path)
    return PciDevice(
        address,
        vendor_id,
        _read_id(path, "device", 4),
        None if pci_class is None else pci_class >> 8,
        sysfs.link_name(f"{path}/driver"),
        path,
    )


def _read_id(path: str, name: str, digits: int) -> int | None:
    text = sysfs.read_text(f"{path}/{name}") or ""
    if len(text) >= len("0x") + digits and _ID.fullmatch(text):
        return int(text, 16)
    uevent = sysfs.read_pairs(f"{path}/uevent", "=")
    vendor, _colon, device = uevent.get("PCI_ID", "").partition(":")
    second_copy = {"vendor": vendor, "device": device, "class": uevent.get("PCI_CLASS")}
    return sysfs.parse_int(second_copy[name], 16)


def _raise_if_forbidden(path: str) -> None:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        raise
    except OSError:
        pass


def _from_proc(sysroot: str) -> Bus | None:
    path = os.path.join(sysroot, "proc/bus/pci/devices")
    try:
        with open(path, encoding="ascii", errors="replace") as listing:
            lines = [line for line in listing if line.strip()]
    except FileNotFoundError:
        return None
    devices = [device for device in map(_parse_proc_line, lines) if device]
    if lines and not devices:
        raise GpuError(f"{path} is not in the kernel's format. Check how /proc is mounted.")
    warning = (
        f"sysfs has no PCI tree, so {path} was read. That answer is coarser: it has no class or "
        "domain, and finds only GPUs with a known device ID or a bound GPU driver."
    )
    return Bus("proc", sorted(devices, key=_by_address), [warning]) if devices else None


def _parse_proc_line(line: str) -> PciDevice | None:
    match = _PROC_LINE.match(line)
    if not match:
        return None
    bus, devfn, vendor_id, device_id = (int(part, 16) for part in match.groups())
    driver = "".join(line.split("\t")[_PROC_DRIVER_COLUMN:]).strip() or None
    address = Address(None, bus, devfn >> 3, devfn & 7)
    return PciDevice(address, vendor_id, device_id, None, driver, None)


def _without_pci(sysroot: str) -> Bus:
    if any(sysfs.list_names(os.path.join(sysroot, name)) for name in ("sys", "proc")):
        return Bus(None, [], [])
    return Bus(None, [], [f"{sysroot} has nothing in sys/ or proc/. Check gpu_sysroot."])


def _by_address(device: PciDevice) -> Address:
    return device.address
