"""The one reader of the hardware: which GPUs a host holds, and so what kind of node it is."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._system import sysfs
from . import classify, kfd, names, nvidia, partitions, pci
from .count import COMPUTE_DRIVERS, Device, counted_gpus
from .models import MODELS, Model

_FAULTS = {
    "failed": "its power state is error. Read dmesg, then reset it or reboot the host.",
    "no_compute": "KFD does not list it, so ROCm cannot use it. Look for kfd in dmesg.",
}


@dataclass(frozen=True)
class Partition:
    render_node: str
    compute_units: int | None
    simd_count: int
    vram_bytes: int | None


@dataclass(frozen=True)
class Gpu:
    address: str
    vendor: str
    vendor_id: str
    device_id: str | None
    revision: str | None
    product_name: str
    product_name_source: str
    gfx_target: str | None
    driver: str | None
    driver_version: str | None
    awaits_driver: bool
    fault: str | None
    serial_number: str | None
    unique_id: str | None
    integrated: bool
    virtual_function: bool | None
    numa_node: int | None
    vram_bytes: int | None
    compute_units: int | None
    compute_partition: str | None
    memory_partition: str | None
    render_nodes: list[str]
    partitions: list[Partition]
    mig_instances: int


@dataclass(frozen=True)
class Hardware:
    vendor: str
    counts: dict[str, int]
    devices: list[Gpu]
    source: str | None
    warnings: list[str]


def scan(
    sysroot: str = "/",
    extra_models: Sequence[Model] = (),
    *,
    vendor: str | None = None,
    real_root: str = "/",
) -> Hardware:
    """`extra_models` and `vendor` override. ID files are looked for under both roots."""
    bus = pci.read_bus(sysroot)
    table = (*extra_models, *MODELS)
    listed = {(model.vendor_id, model.device_id) for model in table}
    found = [
        device
        for device in bus.devices
        if classify.is_gpu(device, listed=(device.vendor_id, device.device_id) in listed)
        and not classify.is_hosted_vf(device)
    ]
    amd = [device for device in found if device.vendor_id == classify.AMD]
    nodes = _nodes_by_gpu(kfd.read_nodes(sysroot), amd) if amd else {}
    roots = tuple(dict.fromkeys((sysroot, real_root)))
    skipped = _skipped_by_kfd(sysroot, amd, nodes)
    tables = (extra_models, MODELS)
    gpus = [
        _describe(device, bus, nodes.get(device, []), tables, roots, skipped=device in skipped)
        for device in found
    ]
    vendor, warnings = (vendor, []) if vendor else _node_vendor(gpus, sysroot)
    warnings += _troubles(counted_gpus({"vendor": vendor, "devices": map(vars, gpus)}))
    counts = dict(sorted(Counter(gpu.vendor for gpu in gpus).items()))
    return Hardware(vendor, counts, gpus, bus.source, bus.warnings + warnings)


def _troubles(gpus: Sequence[Device]) -> Iterator[str]:
    for gpu in gpus:
        name = f"The {gpu['product_name']} at {gpu['address']}"
        if gpu["fault"]:
            yield f"{name} cannot compute: {_FAULTS[gpu['fault']]}"
        elif shortfall := partitions.shortfall(gpu, gpus):
            yield f"{name} {shortfall}. {partitions.REMEDY}"


def _describe(
    device: pci.PciDevice,
    bus: pci.Bus,
    nodes: list[kfd.KfdNode],
    tables: Iterable[Sequence[Model]],
    roots: tuple[str, ...],
    *,
    skipped: bool,
) -> Gpu:
    power = sysfs.power_status(device.path) if device.path else None
    awake = power not in sysfs.ASLEEP
    # After a failed suspend or resume, the kernel refuses every use of the device.
    failed = power == "error" and device.driver == "amdgpu"

    def attribute(name: str, *, may_wake: bool = False) -> str | None:
        if device.path is None or (may_wake and not awake):
            return None
        return sysfs.read_line(f"{device.path}/{name}")

    def identifier(name: str) -> str | None:
        text = attribute(name)
        return text if text and text.strip("0") else None

    revision = sysfs.parse_int(attribute("revision"), 16)
    model = _find_model(device, revision, tables)
    name, name_source = names.product_name(device, revision, model, roots)
    is_nvidias = device.driver == "nvidia" and awake
    split = nvidia.read_split(roots[0], str(device.address)) if is_nvidias else nvidia.Split()
    if split.vgpu_name:
        name, name_source = split.vgpu_name, "driver"
    targets = (*(node.gfx_target for node in nodes), model.gfx_target if model else None)
    numa_node = sysfs.parse_int(attribute("numa_node"))
    live = [
        Partition(
            _render_node(node.render_minor), node.compute_units, node.simd_count, node.vram_bytes
        )
        for node in nodes
    ]
    minors = [node.render_minor for node in nodes] or _own_render_minors(device)
    return Gpu(
        address=str(device.address),
        vendor=classify.vendor_name(device),
        vendor_id=f"{device.vendor_id:04x}",
        device_id=None if device.device_id is None else f"{device.device_id:04x}",
        revision=None if revision is None else f"{revision:02x}",
        product_name=name,
        product_name_source=name_source,
        gfx_target=next(filter(None, targets), None),
        driver=device.driver,
        driver_version=attribute("driver/module/version"),
        awaits_driver=not (device.driver or _is_driver_loaded(device, roots[0])),
        fault="failed"
        if failed
        else "no_compute"
        if skipped or device.driver == "radeon"
        else None,
        serial_number=identifier("serial_number"),
        unique_id=identifier("unique_id"),
        integrated=model.integrated if model else classify.looks_integrated(device, bus.devices),
        virtual_function=model.virtual_function if model else None,
        numa_node=None if numa_node is None or numa_node < 0 else numa_node,
        vram_bytes=_total([node.vram_bytes for node in nodes])
        or sysfs.parse_int(attribute("mem_info_vram_total")),
        compute_units=_total([node.compute_units for node in nodes]),
        compute_partition=attribute("current_compute_partition", may_wake=True),
        memory_partition=attribute("current_memory_partition", may_wake=True),
        render_nodes=[_render_node(minor) for minor in minors],
        partitions=live,
        mig_instances=split.mig_instances,
    )


def _is_driver_loaded(device: pci.PciDevice, sysroot: str) -> bool:
    """A module is live once it has tried every device."""
    module = COMPUTE_DRIVERS.get(classify.vendor_name(device))
    state = module and sysfs.read_text(os.path.join(sysroot, f"sys/module/{module}/initstate"))
    return state == "live"


def _find_model(
    device: pci.PciDevice, revision: int | None, tables: Iterable[Sequence[Model]]
) -> Model | None:
    ids = (device.vendor_id, device.device_id)
    for table in tables:
        rows = {row.revision: row for row in table if (row.vendor_id, row.device_id) == ids}
        if model := rows.get(revision) or rows.get(None):
            return model
    return None


def _nodes_by_gpu(
    nodes: list[kfd.KfdNode], gpus: list[pci.PciDevice]
) -> dict[pci.PciDevice, list[kfd.KfdNode]]:
    by_minor = {minor: gpu for gpu in gpus for minor in _own_render_minors(gpu)}
    owned: dict[pci.PciDevice, list[kfd.KfdNode]] = {}
    for node in nodes:
        if owner := by_minor.get(node.render_minor) or _gpu_at(node.address, gpus):
            owned.setdefault(owner, []).append(node)
    return owned


def _skipped_by_kfd(
    sysroot: str, gpus: list[pci.PciDevice], nodes: dict[pci.PciDevice, list[kfd.KfdNode]]
) -> list[pci.PciDevice]:
    """Only where every node has found its GPU: one that has not could be theirs."""
    without = [gpu for gpu in gpus if gpu.driver == "amdgpu" and gpu not in nodes]
    placed = sum(map(len, nodes.values()))
    return without if without and kfd.count_gpu_nodes(sysroot) == placed else []


def _gpu_at(address: pci.Address | None, gpus: list[pci.PciDevice]) -> pci.PciDevice | None:
    """The GPU that a partition belongs to. Old kernels and /proc leave the domain out."""
    if address is None:
        return None
    in_slot = [
        gpu
        for gpu in gpus
        if (gpu.address.bus, gpu.address.slot) == (address.bus, address.slot)
        and gpu.address.function <= address.function
        and (address.domain is None or gpu.address.domain in (None, address.domain))
    ]
    functions = {gpu.address.function for gpu in in_slot}
    return in_slot[-1] if in_slot and len(functions) == len(in_slot) else None


def _own_render_minors(device: pci.PciDevice) -> list[int]:
    entries = sysfs.list_names(f"{device.path}/drm") if device.path else []
    matches = (re.fullmatch(r"renderD([0-9]+)", entry) for entry in entries)
    return sorted(int(match[1]) for match in matches if match)


def _render_node(minor: int) -> str:
    return f"/dev/dri/renderD{minor}"


def _total(parts: list[int | None]) -> int | None:
    return sum(filter(None, parts)) if parts and all(parts) else None


def _node_vendor(gpus: list[Gpu], sysroot: str) -> tuple[str, list[str]]:
    discrete = Counter(gpu.vendor for gpu in gpus if not gpu.integrated)
    counts = discrete or Counter(gpu.vendor for gpu in gpus if gpu.vendor != "intel")
    if not counts:
        return "cpu", _jetson_warnings(sysroot)
    winner = max(counts, key=lambda name: (counts[name], name == "amd", name == "nvidia"))
    vendor = winner if winner in ("amd", "nvidia") else "unknown"
    if len(counts) == 1:
        return vendor, []
    held = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    return vendor, [
        f"GPUs of several vendors ({held}): the node counts as {vendor}. Set gpu_vendor to choose."
    ]


def _jetson_warnings(sysroot: str) -> list[str]:
    board = sysfs.read_bytes(os.path.join(sysroot, "sys/firmware/devicetree/base/compatible"))
    if b"nvidia,tegra" not in (board or b""):
        return []
    return [
        "This is an NVIDIA Tegra, such as a Jetson. Its GPU is no PCI device, so it is not found "
        "and the node counts as cpu. Set gpu_vendor to choose."
    ]
