"""One archive of what a vendor asks for. It ends in bounded time, whatever the GPUs do."""

from __future__ import annotations

import io
import json
import os
import tarfile
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from glob import escape, glob

from .._base.errors import GpuError
from .._hardware.firmware import bios_version, server_model
from .._hardware.watchdog import HungReadError, watched
from .._health import rdma, store
from .._health.check import recalled
from .._health.judgement import conclude
from .._health.sight import DEVICES, look
from .._system import sysfs
from .._system.active_rocm import active_rocm
from .._system.files import read_file
from . import kernel_logs
from .ticket import Files, ticket

# Not xgmi_error, which a read clears.
_ALWAYS = ("vendor", "device", "revision", "aer_dev_*", "driver/module/version")
_WHILE_AWAKE = (
    *("product_number", "serial_number", "unique_id", "vbios_version", "fw_version/*"),
    *("ras/*_err_count", "ras/aca_*", "ras/event_state", "ras/gpu_vram_bad_pages"),
    *("*_link_speed", "*_link_width", "pcie_replay_count", "current_*_partition"),
    *("xgmi_hive_info/xgmi_hive_id", "xgmi_physical_id", "xgmi_num_links"),
)
_OF_A_NIC = ("fw_ver", "board_id", "ports/*/state", "ports/*/phys_state", "ports/*/rate")
_OF_THE_HOST = {
    "Server's serial number": "sys/class/dmi/id/product_serial",
    "Kernel": "proc/sys/kernel/osrelease",
}
_MOST_HANGS = 3


def collect(name: str, sysroot: str, expected_gpus: int, ignore: Collection[str]) -> bytes:
    """A compressed tar file, with everything in the folder `name`."""
    sight = look(sysroot, ignore)
    memory = recalled(sysroot, sight)
    verdict = conclude(memory, sight, sysroot, expected_gpus, ignore)
    # Where the GPUs cannot be listed, those of the baseline and of the findings are known.
    addresses = sorted({*memory.gpus, *filter(None, (f.address for f in verdict.findings))})
    folders = {address: os.path.join(sysroot, DEVICES, address) for address in addresses}
    folders |= {path: path for path in sorted(glob(f"{escape(sysroot)}/{rdma.FOLDER}/*"))}
    devices = _read_devices(folders)
    host = {"Server": server_model(sysroot), "BIOS": bios_version(sysroot)}
    host |= {title: sysfs.read_line(f"{sysroot}/{path}") for title, path in _OF_THE_HOST.items()}
    contents = {
        "ticket.txt": ticket({**host, "ROCm": active_rocm("/")}, verdict, memory, devices),
        "verdict.json": json.dumps(verdict.as_dict(), indent=2),
        "history.txt": "\n".join(memory.history),
        "devices.json": json.dumps(devices, indent=2),
        "kernel-this-boot.log": kernel_logs.this_boot(sysroot),
        "kernel-last-boot.log": kernel_logs.last_boot(),
    }
    with suppress(OSError):
        contents["memory.json"] = read_file(store.path()) or ""
    return _packed(name, contents)


def _read_devices(folders: dict[str, str]) -> dict[str, Files]:
    devices, hangs = {}, 0
    for name, folder in folders.items():
        try:
            if hangs >= _MOST_HANGS:
                raise GpuError("Too many other reads have hung.")
            devices[os.path.basename(name)] = watched(partial(_read_device, folder))
        except GpuError as error:
            hangs += isinstance(error, HungReadError)
            devices[os.path.basename(name)] = {"not read": str(error)}
    return devices


def _read_device(folder: str) -> Files:
    if rdma.FOLDER in folder:
        patterns: tuple[str, ...] = _OF_A_NIC
    else:
        is_asleep = sysfs.power_status(folder) in sysfs.ASLEEP
        patterns = (*_ALWAYS, "../aer_dev_*", *(() if is_asleep else _WHILE_AWAKE))
    paths = (path for pattern in patterns for path in sorted(glob(f"{escape(folder)}/{pattern}")))
    return {path[len(folder) + 1 :]: sysfs.read_text(path) or "" for path in paths}


def _packed(name: str, contents: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for file, text in contents.items():
            entry, content = tarfile.TarInfo(f"{name}/{file}"), f"{text.rstrip()}\n".encode()
            entry.size, entry.mode, entry.mtime = len(content), 0o600, int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
