"""Read KFD's topology, which has one node for each live compute partition."""

from __future__ import annotations

import os
from typing import NamedTuple

from .._system import sysfs
from .pci import Address

_TOPOLOGY = "sys/class/kfd/kfd/topology/nodes"
_VRAM_HEAPS = ("1", "2")  # with and without CPU access
_XGMI = "11"


class KfdNode(NamedTuple):
    address: Address | None  # its function is the GPU's plus the partition's index
    render_minor: int
    gfx_target: str | None
    simd_count: int
    compute_units: int | None
    vram_bytes: int | None


def read_nodes(sysroot: str) -> list[KfdNode]:
    topology = os.path.join(sysroot, _TOPOLOGY)
    nodes = (_read_node(f"{topology}/{name}") for name in sysfs.list_names(topology))
    return sorted(filter(None, nodes), key=lambda node: node.render_minor)


def count_gpu_nodes(sysroot: str) -> int | None:
    """With those that cannot be read, as a device cgroup hides some. None without a topology."""
    topology = os.path.join(sysroot, _TOPOLOGY)
    nodes = [sysfs.read_pairs(f"{topology}/{n}/properties") for n in sysfs.list_names(topology)]
    return sum(node.get("simd_count") != "0" for node in nodes) if nodes else None


def read_xgmi_links(sysroot: str) -> dict[tuple[int, int], int]:
    """Each one's MB/s, by the render minors at its ends. It is 0 for a way through other GPUs."""
    topology = os.path.join(sysroot, _TOPOLOGY)
    nodes = {name: _read_node(f"{topology}/{name}") for name in sysfs.list_names(topology)}
    minors = {name: node.render_minor for name, node in nodes.items() if node}
    links = (
        sysfs.read_pairs(f"{topology}/{name}/io_links/{number}/properties")
        for name in minors
        for number in sysfs.list_names(f"{topology}/{name}/io_links")
    )
    return {
        (minors[link["node_from"]], minors[link["node_to"]]): int(link["max_bandwidth"])
        for link in links
        if link.get("type") == _XGMI and link["node_to"] in minors
    }


def gfx_target(version: int) -> str:
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def _read_node(path: str) -> KfdNode | None:
    properties = sysfs.read_pairs(f"{path}/properties")

    def number(key: str) -> int | None:
        return sysfs.parse_int(properties.get(key))

    simd_count, minor = number("simd_count"), number("drm_render_minor")
    if not simd_count or not minor or minor < 0:
        return None  # a CPU
    location, version = number("location_id"), number("gfx_target_version")
    address = None
    if location is not None:
        address = Address(number("domain"), location >> 8 & 0xFF, location >> 3 & 31, location & 7)
    simd_per_cu = number("simd_per_cu")
    return KfdNode(
        address,
        minor,
        gfx_target(version) if version else None,
        simd_count,
        simd_count // simd_per_cu if simd_per_cu else None,
        _read_vram(path),
    )


def _read_vram(path: str) -> int | None:
    banks = (
        sysfs.read_pairs(f"{path}/mem_banks/{name}/properties")
        for name in sysfs.list_names(f"{path}/mem_banks")
    )
    vram = (bank.get("size_in_bytes") for bank in banks if bank.get("heap_type") in _VRAM_HEAPS)
    return sum(sysfs.parse_int(size) or 0 for size in vram) or None
