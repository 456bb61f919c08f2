"""Capture a host's GPUs as a tar file that unpacks into a `gpu_sysroot`. Needs no root.

    ssh HOST python3 - < tools/capture_machine.py > machine.tar.gz

Only the files that are listed here are read, and none of them holds a serial number.
"""

from __future__ import annotations

import io
import re
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

IDENTITY = (
    *("vendor", "device", "class", "revision", "subsystem_vendor", "subsystem_device"),
    *("numa_node", "driver", "physfn"),
)
GPU = (
    *("product_name", "vbios_version", "power/runtime_status", "drm/card*", "drm/renderD*"),
    *("vbios_build", "fw_version/*"),
    *("mem_info_*_total", "mem_info_*_used"),
)
# These would wake a sleeping GPU.
SENSORS = (
    *("*_busy_percent", "gpu_metrics", "*_link_speed", "*_link_width"),
    *("current_*_partition", "available_*_partition"),
    *("pcie_replay_count", "ras/*_err_count", "ras/aca_*", "ras/gpu_vram_bad_pages"),
    *(f"hwmon/*/{name}" for name in ("name", "temp*", "power[0-9]*", "freq*", "pwm*", "fan*")),
)
KFD = ("*/properties", "*/mem_banks/*/properties")
DMI = ("sys_vendor", "product_name", "board_vendor", "board_name", "bios_version")
NIC = ("fw_ver", "board_id", "device")
SERIALS = re.compile(rb"^(unique_id|hive_id) \d+$", re.M)


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def wanted_paths(root: Path) -> Iterator[Path]:
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        patterns: tuple[str, ...] = ()
        if read(device / "vendor") in (b"0x1002\n", b"0x10de\n"):
            asleep = (read(device / "power/runtime_status") or b"").startswith(b"suspend")
            patterns = GPU if asleep else GPU + SENSORS
        yield from (device / name for name in IDENTITY)
        yield from (path for pattern in patterns for path in sorted(device.glob(pattern)))
    for pattern in KFD:
        yield from sorted(root.glob(f"sys/class/kfd/kfd/topology/nodes/{pattern}"))
    yield from (root / "sys/class/dmi/id" / name for name in DMI)
    for nic in sorted(root.glob("sys/class/infiniband/*")):
        yield from (nic / name for name in NIC)


def capture(root: Path, archive: tarfile.TarFile) -> None:
    for path in wanted_paths(root):
        entry, content = tarfile.TarInfo(str(path.relative_to(root))), b""
        if path.is_symlink():  # Only the name at its end matters, but a NIC's is followed.
            folder = "../../../bus/pci/devices/" if path.name == "device" else ""
            entry.type, entry.linkname = tarfile.SYMTYPE, folder + path.resolve().name
        elif path.is_dir():
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
        elif (found := read(path)) is not None:
            content = SERIALS.sub(rb"\1 0", found)
        else:
            continue
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz") as output:
        capture(Path(sys.argv[1] if len(sys.argv) > 1 else "/"), output)
