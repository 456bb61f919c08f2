"""Machines with all that the health check reads, and ways to make them sick."""

import os

from . import exporter, machines

FIRST, SECOND, THIRD = "0000:05:00.0", "0000:07:00.0", "0000:09:00.0"
SERIAL, UNIQUE_ID = "692251001124", "8a2f5c1e77d04b39"


def aer(severity, count):
    """Documentation/ABI/testing/sysfs-bus-pci-devices-aer_stats."""
    return f"Undefined 0\nDLP {count}\nSDES 0\nTOTAL_ERR_{severity} {count}"


def mi300x(root, gpus=3, partitions=1):
    machine = exporter.mi300x(root, gpus, partitions)
    for device in (machine.sys / "bus/pci/drivers/amdgpu").glob("0000:*"):
        config = bytes.fromhex("0210a174 06041000").ljust(64, b"\0")
        machine.write(device.name, {"config": config, "aer_dev_fatal": aer("FATAL", 0)})
    machine.write(SECOND, {"serial_number": SERIAL, "unique_id": UNIQUE_ID})
    return machine


def behind_switch(machine, address):
    """Move a GPU behind a switch of its own. Returns the card's upstream port and the slot's."""
    device = machine.device(address)
    slot = device.parent / "slot"
    upstream, moved = slot / "upstream", slot / "upstream/downstream" / address
    for port, vendor in ((slot, "0x8086"), (upstream, "0x1002"), (moved.parent, "0x1002")):
        attributes = {"vendor": vendor, "current_link_width": 16, "max_link_width": 16}
        for name, value in attributes.items():
            machines.write(port / name, value)
    driver = (device / "driver").resolve()
    (device / "driver").unlink()
    device.rename(moved)
    machines.link(moved / "driver", driver)
    machines.link(device, moved)
    return upstream, slot


def wedge(path):
    """Its readers block in the kernel."""
    path.unlink(missing_ok=True)
    os.mkfifo(path)
