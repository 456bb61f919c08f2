"""A node's GPUs as Slurm's generic resources. gres.conf and `Gres=` both come from one list."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._hardware.count import COMPUTE_DRIVERS, Device, counted_gpus, usable_gpus

_BRAND_WORDS = ("amd", "instinct", "nvidia", "tesla", "oam")


class Gres(NamedTuple):
    type: str | None
    file: str
    flag: str  # without one, Slurm sets the ROCR and CUDA variables together, which hides GPUs


def resources(gpu: Mapping[str, Any]) -> list[Gres]:
    if not isinstance(gpu, Mapping) or not {"vendor", "devices"} <= set(gpu):
        raise GpuError("Expected ansible_facts.gpu. Run gpufleet.node.gpu_facts first.")
    devices = counted_gpus(gpu)
    usable = usable_gpus(devices)
    if gpu["vendor"] == "amd":
        _refuse([device for device in devices if not device["render_nodes"]], "render node")
        return [resource for device in usable for resource in _amd(device)]
    if gpu["vendor"] == "nvidia":
        _refuse([device for device in devices if device not in usable], "/dev/nvidia file")
        _refuse_mig(usable)
        return _nvidia(usable)
    return []


def gres_conf(found: Sequence[Gres]) -> str:
    return "".join(
        f"Name=gpu{f' Type={kind}' if kind else ''} File={file} Flags={flag}\n"
        for kind, file, flag in found
    )


def node_gres(found: Sequence[Gres]) -> str | None:
    counts = Counter(resource.type for resource in found)
    entries = (f"gpu:{kind}:{count}" if kind else f"gpu:{count}" for kind, count in counts.items())
    return ",".join(entries) or None


def _amd(device: Device) -> list[Gres]:
    nodes = device["render_nodes"]
    # A job that asks for a whole GPU must not be given a slice of one.
    mode = (device["compute_partition"] or "partition") if len(nodes) > 1 else ""
    kind = _type_name(f"{device['product_name']} {mode}")
    return [Gres(kind, node, "amd_gpu_env") for node in nodes]


def _refuse(devices: Sequence[Device], missing_file: str) -> None:
    if devices:
        device = devices[0]
        why = _why_no_file(device["driver"], COMPUTE_DRIVERS[device["vendor"]])
        raise GpuError(
            f"The {device['product_name']} at {device['address']} has no {missing_file}, so Slurm "
            f"cannot hand it to a job: {why}. "
            "To schedule only this host's processors, set gpu_vendor: cpu."
        )


def _refuse_mig(devices: Sequence[Device]) -> None:
    if split := [device["address"] for device in devices if device.get("mig_instances")]:
        raise GpuError(
            f"MIG has split the GPUs at {', '.join(split)}, so a job cannot have them whole. Turn "
            "MIG off, or keep a gres.conf of your own with AutoDetect=nvml. "
            "To schedule only this host's processors, set gpu_vendor: cpu."
        )


def _why_no_file(driver: str | None, wanted: str) -> str:
    if driver is None:
        return f"no driver is bound to it. Install and load {wanted}"
    if driver == wanted:
        return f"{wanted} did not bring it up. Read the kernel's log for the reason"
    return f"it is bound to {driver}. Bind it to {wanted}"


def _nvidia(devices: Sequence[Device]) -> list[Gres]:
    # sysfs does not say which /dev/nvidiaN is which card, so a mix of models gets no type.
    kinds = {_type_name(device["product_name"]) for device in devices}
    kind = kinds.pop() if len(kinds) == 1 else None
    return [Gres(kind, f"/dev/nvidia{minor}", "nvidia_gpu_env") for minor in range(len(devices))]


def _type_name(product_name: str) -> str:
    words = re.findall(r"[a-z0-9]+", product_name.lower())
    name = "_".join(word for word in words if word not in _BRAND_WORDS)
    return name if name[:1].isalpha() else f"model_{name}"  # Slurm reads a number as the count
