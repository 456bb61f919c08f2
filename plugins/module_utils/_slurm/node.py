"""What a compute node tells the cluster about itself."""

from __future__ import annotations

import glob
import os
import socket
from collections.abc import Mapping, Sequence

from .._base.errors import GpuError
from .._system import sysfs
from .._system.slurm import check_name, short_hostname
from . import gres, syntax

# MemTotal shrinks a little with some kernel updates, and Slurm drains a node that falls short.
_USABLE_MEMORY = 0.95
_MEMORY_STEP_MIB = 128


def node_line(
    name: str, node_gres: str | None, settings: Mapping[str, object], root: str = "/"
) -> str:
    check_name(name, "a node's name")
    detected = {
        "NodeName": name,
        "NodeHostname": short_hostname(),
        **_processors(root),
        "RealMemory": _memory_mib(root),
        "Gres": node_gres or None,
    }
    merged = syntax.merge(detected, settings, "slurm_node_settings", ("NodeName", "Gres"))
    return syntax.record(merged)


def size(root: str = "/") -> tuple[int, int]:
    """The processors and all of the memory in MiB, as slurmd will report them."""
    return _processors(root)["CPUs"], int(_total_mib(root))


def check_devices_exist(found: Sequence[gres.Gres]) -> None:
    if missing := [resource.file for resource in found if not os.path.exists(resource.file)]:
        raise GpuError(
            f"slurmd would not start, because this host has no {', '.join(missing)}. Load the GPU "
            "driver (NVIDIA's makes its device files when nvidia-persistenced starts), or pass "
            "the devices into the container."
        )


def check_addresses_resolve(node_lines: Mapping[str, str]) -> None:
    """On the controller. A node that it cannot call back registers, and then fails its jobs."""
    for name, line in node_lines.items():
        address = syntax.field(line, "NodeAddr") or syntax.field(line, "NodeHostname") or name
        try:
            socket.getaddrinfo(address, None)
        except (OSError, UnicodeError):
            raise GpuError(
                f"The controller cannot resolve {address}, the address of the node {name}. Add it "
                "to DNS or /etc/hosts, or set NodeAddr in that node's slurm_node_settings."
            ) from None


def _processors(root: str) -> dict[str, int]:
    # A processor that is offline has no topology.
    folders = glob.glob(os.path.join(root, "sys/devices/system/cpu/cpu[0-9]*/topology"))
    if not folders:
        raise GpuError("/sys/devices/system/cpu lists no processor. Mount sysfs on this host.")
    sockets = len({sysfs.read_text(f"{folder}/physical_package_id") for folder in folders})
    cores = len({sysfs.read_text(f"{folder}/thread_siblings_list") for folder in folders})
    threads = len(folders)
    if threads % cores or cores % sockets:
        return {"CPUs": threads}  # Slurm cannot describe cores or sockets that differ
    return {
        "CPUs": threads,
        "Sockets": sockets,
        "CoresPerSocket": cores // sockets,
        "ThreadsPerCore": threads // cores,
    }


def _memory_mib(root: str) -> int:
    usable = int(_total_mib(root) * _USABLE_MEMORY)
    return usable - usable % _MEMORY_STEP_MIB


def _total_mib(root: str) -> float:
    total = sysfs.read_pairs(os.path.join(root, "proc/meminfo"), ":").get("MemTotal")
    if not total:
        raise GpuError("/proc/meminfo gives no MemTotal. Mount procfs on this host.")
    return int(total.split()[0]) / 1024
