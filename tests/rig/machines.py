"""Describe a machine, and lay it out as the kernel would, for use as `gpu_sysroot`."""

import os
from itertools import permutations
from pathlib import Path

GIB = 2**30


class Machine:
    def __init__(self, root):
        self.root = Path(root)
        self.sys = self.root / "sys"
        self.topology = self.sys / "class/kfd/kfd/topology/nodes"
        self.add("0000:00:00.0", "1022:14a4", "0600")

    def device(self, address):
        return self.sys / "devices" / f"pci{address.rsplit(':', 1)[0]}" / address

    def write(self, address, attributes):
        for name, value in attributes.items():
            write(self.device(address) / name, value)

    def add(self, address, ids, pci_class, *, revision="00", driver=None, attributes=None):
        vendor, device = ids.split(":")
        link(self.sys / "bus/pci/devices" / address, self.device(address))
        identity = {
            "vendor": f"0x{vendor}",
            "device": f"0x{device}",
            "class": f"0x{pci_class}00",
            "revision": f"0x{revision}",
            "numa_node": -1,
        }
        self.write(address, {**identity, **(attributes or {})})
        if driver:
            drivers = self.sys / "bus/pci/drivers" / driver
            link(self.device(address) / "driver", drivers)
            link(drivers / address, self.device(address))
            if not (drivers / "module").exists():
                link(drivers / "module", self.sys / "module" / driver)
                write(drivers / "module/initstate", "live")
        return self

    def add_drm(self, parent, minor):
        for name in (f"card{minor - 128}", f"renderD{minor}"):
            link(self.sys / "class/drm" / name, parent / "drm" / name)
            link(parent / "drm" / name / "device", parent)

    def add_kfd(self, address, minor, *, gfx, compute_units, vram, partitions=1):
        """Bring a GPU up. Every partition after the first hangs off a platform device."""
        domain, bus, slot, function = (int(x, 16) for x in address.replace(".", ":").split(":"))
        if not self.topology.exists():
            self._add_node({"cpu_cores_count": 64, "simd_count": 0, "drm_render_minor": 0}, 0, GIB)
        for index in range(partitions):
            xcp = self.sys / f"devices/platform/amdgpu_xcp_{minor + index}"
            self.add_drm(xcp if index else self.device(address), minor + index)
            properties = {
                "cpu_cores_count": 0,
                "simd_count": compute_units * 4 // partitions,
                "simd_per_cu": 4,
                "gfx_target_version": gfx,
                "vendor_id": 0x1002,
                "device_id": int((self.device(address) / "device").read_text(), 16),
                "location_id": bus << 8 | slot << 3 | function + index,
                "domain": domain,
                "drm_render_minor": minor + index,
            }
            self._add_node(properties, 1, vram // partitions)
        return self

    def link_gpus(self, bandwidth):
        """By XGMI, as kfd_topology.c shows it. `bandwidth` gives None for two nodes without."""
        nodes = range(1, len(list(self.topology.glob("*"))))
        for sender, receiver in permutations(nodes, 2):
            if (most := bandwidth(sender, receiver)) is not None:
                text = f"type 11\nnode_from {sender}\nnode_to {receiver}\nmax_bandwidth {most}"
                write(self.topology / f"{sender}/io_links/{receiver}/properties", text)
        return self

    def _add_node(self, properties, heap_type, size):
        node = self.topology / str(len(list(self.topology.glob("*"))))
        write(node / "properties", "\n".join(f"{k} {v}" for k, v in properties.items()))
        write(node / "mem_banks/0/properties", f"heap_type {heap_type}\nsize_in_bytes {size}")


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    target.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def sensors(vram, hwmon):
    memory = {"vram": vram, "vis_vram": vram, "gtt": 256 * GIB}
    return {
        "gpu_busy_percent": 42,
        "power/runtime_status": "active",
        **{f"mem_info_{kind}_total": size for kind, size in memory.items()},
        **{f"mem_info_{kind}_used": size // 8 for kind, size in memory.items()},
        **{f"hwmon/hwmon0/{name}": value for name, value in {"name": "amdgpu", **hwmon}.items()},
    }


JUNCTION_AND_MEMORY = {
    "temp2_label": "junction",
    "temp2_input": 61000,
    "temp3_label": "mem",
    "temp3_input": 52000,
}


def cpu(root):
    return Machine(root).add("0000:02:00.0", "1a03:2000", "0300", driver="ast")


def mi300x(root, gpus=8, partitions=1, compute_units=304, gfx=90402):
    machine = cpu(root)
    attributes = {
        "product_name": "AMD Instinct MI300X OAM",
        "current_compute_partition": "SPX" if partitions == 1 else "CPX",
        "current_memory_partition": "NPS1",
        **sensors(192 * GIB, {**JUNCTION_AND_MEMORY, "power1_input": 310_000_000}),
    }
    for index in range(gpus):
        address, minor = f"0000:{5 + index * 2:02x}:00.0", 128 + index * 8
        machine.add(address, "1002:74a1", "1200", driver="amdgpu", attributes=attributes)
        machine.add_kfd(
            address,
            minor,
            gfx=gfx,
            compute_units=compute_units,
            vram=192 * GIB,
            partitions=partitions,
        )
    return machine


def mi210(root):
    machine = cpu(root)
    hwmon = {"temp1_label": "edge", "temp1_input": 48000, "power1_average": 43_000_000}
    attributes = sensors(64 * GIB, {**JUNCTION_AND_MEMORY, **hwmon})
    for minor, address in ((129, "0000:23:00.0"), (128, "0000:83:00.0")):
        machine.add(address, "1002:740f", "0380", driver="amdgpu", attributes=attributes)
        machine.add_kfd(address, minor, gfx=90010, compute_units=104, vram=64 * GIB)
    return machine


def mi50(root):
    return cpu(root).add("0000:43:00.0", "1002:66a1", "0380", revision="02")


def azure_mi300x_vf(root):
    machine = Machine(root)
    for domain in range(0x11, 0x91, 0x10):
        machine.add(f"{domain:04x}:00:00.0", "1002:74b5", "1200", revision="02")
    return machine


def h100(root):
    """With NVSwitches, and a Ryzen's integrated graphics, which do not make it an AMD node."""
    machine = cpu(root).add("0000:0e:00.0", "1002:164e", "0300")
    for bus in range(0x40, 0x44):
        machine.add(f"0000:{bus:02x}:00.0", "10de:2330", "0302", driver="nvidia")
        machine.add(f"0000:{bus + 0x10:02x}:00.0", "10de:22a3", "0680")
    return machine


def rx570_pair(root):
    """KFD skips the second, whose slot has no PCIe atomics. amdgpu gives it a render node."""
    machine, attributes = cpu(root), sensors(4 * GIB, {"temp1_input": 35000})
    for address in ("0000:01:00.0", "0000:04:00.0"):
        machine.add(address, "1002:67df", "0300", driver="amdgpu", attributes=attributes)
    machine.add_kfd("0000:01:00.0", 128, gfx=80003, compute_units=32, vram=4 * GIB)
    machine.add_drm(machine.device("0000:04:00.0"), 129)
    return machine
