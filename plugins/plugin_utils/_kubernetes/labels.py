"""Turn `ansible_facts.gpu` into Node labels that the API accepts, whatever a GPU is called."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._base.errors import GpuError
from ...module_utils._hardware.count import Device, counted_gpus, usable_gpus, vendors_gpus

PREFIX = "gpufleet.node"
HOST_PLUGIN_LABEL = f"{PREFIX}/host-device-plugin"
GPU_COUNT_LABEL = f"{PREFIX}/gpu-count"
PARTITION_COUNT_LABEL = f"{PREFIX}/partition-count"
PARTITION_MODE_LABEL = f"{PREFIX}/partition-mode"

_LIMIT = 63
_NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_SUBDOMAIN = rf"(?=[^/]{{1,253}}(/|$)){_DNS_LABEL}(\.{_DNS_LABEL})*"

Labels = dict[str, str]


def is_key(text: str) -> bool:
    return bool(re.fullmatch(rf"({_SUBDOMAIN}/)?{_NAME}", text))


def is_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_NAME, text))


def is_object_name(text: str) -> bool:
    return bool(re.fullmatch(_SUBDOMAIN, text))


def vendor_selector(key: str, vendor: str) -> Labels:
    """The one definition that both a Node's label and a DaemonSet's selector come from."""
    if not is_key(key) or re.match(rf"({PREFIX}|(beta\.)?amd\.com|kubernetes\.io)/", key):
        raise GpuError(
            f"{key!r} cannot be the vendor label. Set gpu_kubernetes_vendor_label to a label key "
            "of your own, such as vendor or example.org/gpu-vendor."
        )
    return {key: vendor}


def label_value(text: str, limit: int = _LIMIT) -> str:
    """AMD's labeller's spelling where that is valid; otherwise the nearest that is."""
    spelled = text.strip().replace(" ", "_").replace("(", "").replace(")", "")
    words = (word.strip("_") for word in re.split(r"[^A-Za-z0-9._-]+", spelled))
    value = "_".join(filter(None, words)).strip("._-")
    if value and len(value) <= limit and text.isascii():
        return value
    # What was cut off may be all that tells two names apart.
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]
    return f"{value[: limit - len(digest) - 1]}-{digest}".lstrip("-")


def node_labels(
    gpu: Mapping[str, Any],
    vendor_label: str = "vendor",
    amd_labels: bool = True,
    rocm_version: str | None = None,
) -> Labels:
    vendor = gpu["vendor"]
    counted = counted_gpus(gpu)
    usable = usable_gpus(counted)
    gpus = usable or counted  # A host that passes them all to guests is still found by model.
    labels = {
        **vendor_selector(vendor_label, vendor),
        GPU_COUNT_LABEL: str(len(usable)),
        **_plain_or_counted(f"{PREFIX}/product-name", _each(gpus, "product_name")),
    }
    if vendor == "amd":
        labels.update(_plain_or_counted(f"{PREFIX}/gfx-target", _each(gpus, "gfx_target")))
        if modes := _modes(usable):
            labels.update(_plain_or_counted(PARTITION_MODE_LABEL, modes))
            labels[PARTITION_COUNT_LABEL] = str(sum(len(each["render_nodes"]) for each in usable))
        if rocm_version:
            labels[f"{PREFIX}/rocm-version"] = label_value(rocm_version)
        if amd_labels:
            labels.update(_labeller_labels(usable_gpus(vendors_gpus(gpu))))
    return dict(sorted(labels.items()))


def _labeller_labels(gpus: list[Device]) -> Labels:
    """Like AMD's labeller, this gives the size of a partition, which is what a pod is given."""
    partitions = [partition for gpu in gpus for partition in gpu["partitions"]]
    sizes = (int(size) >> 20 for size in _each(partitions, "vram_bytes"))
    properties = {
        "product-name": _each(gpus, "product_name"),
        "device-id": _each(gpus, "device_id"),
        "vram": [f"{(mib + 512) // 1024}G" for mib in sizes],
        "cu-count": _each(partitions, "compute_units"),
        "simd-count": _each(partitions, "simd_count"),
    }
    labels: Labels = {}
    for name, values in properties.items():
        key = f"amd.com/gpu.{name}"
        labels.update(_plain_or_counted(key, values))
        labels.update({**_plain(f"beta.{key}", values), **_counted(f"beta.{key}", values)})
    if driven := [gpu for gpu in gpus if gpu["driver"] == "amdgpu"]:
        version = driven[0]["driver_version"]  # the kernel's own amdgpu has none
        labels["amd.com/gpu.driver-version"] = label_value(version) if version else ""
    return {**labels, **_plain("amd.com/gpu.compute-memory-partition", _modes(gpus))}


def _modes(gpus: list[Device]) -> list[str]:
    return [
        f"{gpu['compute_partition']}_{gpu['memory_partition']}".lower()
        for gpu in gpus
        if gpu["compute_partition"] and gpu["memory_partition"]
    ]


def _each(devices: Iterable[Device], field: str) -> list[str]:
    return [str(device[field]) for device in devices if device[field]]


def _plain(key: str, values: list[str]) -> Labels:
    distinct = {label_value(value) for value in values}
    return {key: distinct.pop()} if len(distinct) == 1 else {}


def _counted(key: str, values: list[str]) -> Labels:
    room = _LIMIT - len(key.partition("/")[2]) - 1
    counts = Counter(label_value(value, room) for value in values)
    return {f"{key}.{value}": str(count) for value, count in counts.items()}


def _plain_or_counted(key: str, values: list[str]) -> Labels:
    return _plain(key, values) or _counted(key, values)
