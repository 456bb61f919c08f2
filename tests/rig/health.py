"""Machines with all that the health check reads, and ways to make them sick."""

import os
import shutil
import uuid

from . import exporter, machines
from .exporter_tables import BUSY, table

FIRST, SECOND, THIRD = "0000:05:00.0", "0000:07:00.0", "0000:09:00.0"
SERIAL, UNIQUE_ID = "692251001124", "8a2f5c1e77d04b39"
ECC, NO_ECC = ({"ras/aca_umc": f"ue: {count}\nce: 0\nde: 0"} for count in (2, 0))


def aer(severity, count):
    """Documentation/ABI/testing/sysfs-bus-pci-devices-aer_stats."""
    return f"Undefined 0\nDLP {count}\nSDES 0\nTOTAL_ERR_{severity} {count}"


def mi300x(root, gpus=3, partitions=1):
    machine = exporter.mi300x(root, gpus, partitions)
    for device in (machine.sys / "bus/pci/drivers/amdgpu").glob("0000:*"):
        config = bytes.fromhex("0210a174 06041000").ljust(64, b"\0")
        machine.write(device.name, {"config": config, "aer_dev_fatal": aer("FATAL", 0)})
        machine.write(device.name, {**hive(1), **links(7), **events()})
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


def lose(machine, address):
    shutil.rmtree(machine.device(address))
    (machine.sys / "bus/pci/devices" / address).unlink()


def events(fatal=0, created=0, consumed=0):
    """amdgpu_ras_sysfs_event_state_show. The last number is 2^63 until there is an event."""
    counts = {"Fatal Error": fatal, "Poison Creation": created, "Poison Consumption": consumed}
    lines = (f"{name}: count:{n}, last_seqno:{n or 2**63}" for name, n in counts.items())
    return {"ras/event_state": "\n".join([f"current seqno: {sum(counts.values())}", *lines])}


def hive(number):
    return {"xgmi_hive_info/xgmi_hive_id": 7391846205513370000 + number}


def links(up, down=0):
    """A port that is disabled keeps the table's fill."""
    status = [0xFFFF] * (8 - up - down) + [1] * up + [0] * down
    return {"gpu_metrics": table(8, {**BUSY, "xgmi_up": status})}


def nic_address(number):
    return f"0000:{0xA0 + number:02x}:00.0"


def add_nic(machine, number, name=None):
    """With one port that is up, as drivers/infiniband/core/sysfs.c shows it."""
    address = nic_address(number)
    machine.add(address, "15b3:1021", "0207", driver="mlx5_core")
    folder = machine.device(address) / "infiniband" / (name or f"mlx5_{number}")
    machines.link(machine.sys / "class/infiniband" / folder.name, folder)
    machines.link(folder / "device", machine.device(address))
    port = {"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"}
    for file, text in {**port, "counters/link_downed": 0}.items():
        machines.write(folder / "ports/1" / file, text)
    return folder / "ports/1"


class Kernel:
    """The boot, and the log in the form of Documentation/ABI/testing/dev-kmsg."""

    def __init__(self, root):
        self.root, self.kmsg = root, root / "dev/kmsg"
        self.boot()

    def boot(self):
        machines.write(self.root / "proc/sys/kernel/random/boot_id", uuid.uuid4())
        machines.write(self.kmsg, b"")
        self.sequence, self.seconds = 0, 0

    def log(self, *texts, priority=6, after=1):
        with open(self.kmsg, "a") as file:
            for text in texts:
                self.sequence, self.seconds = self.sequence + 1, self.seconds + after
                file.write(f"{priority},{self.sequence},{self.seconds * 10**6},-;{text}\n")
                file.write(" SUBSYSTEM=pci\n")
        machines.write(self.root / "proc/uptime", f"{self.seconds}.52 0.00")
