"""A node's GPUs as Slurm's generic resources. gres.conf and `Gres=` both come from one list."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import GpuError

_BRAND_WORDS = ("amd", "instinct", "nvidia", "tesla", "oam")


class Gres(NamedTuple):
    type: str | None
    file: str
    flag: str  # without one, Slurm sets the ROCR and CUDA variables together, which hides GPUs


def resources(gpu: Mapping[str, Any]) -> list[Gres]:
    """The GPUs of the node's vendor. Integrated ones count only where there are no others."""
    if not isinstance(gpu, Mapping) or not {"vendor", "devices"} <= set(gpu):
        raise GpuError("Expected ansible_facts.gpu. Run gpufleet.node.gpu_facts first.")
    own = [device for device in gpu["devices"] if device["vendor"] == gpu["vendor"]]
    devices = [device for device in own if not device["integrated"]] or own
    if gpu["vendor"] == "amd":
        return [resource for device in devices for resource in _amd(device)]
    return _nvidia(devices) if gpu["vendor"] == "nvidia" else []


def gres_conf(found: Sequence[Gres]) -> str:
    return "".join(
        f"Name=gpu{f' Type={kind}' if kind else ''} File={file} Flags={flag}\n"
        for kind, file, flag in found
    )


def node_gres(found: Sequence[Gres]) -> str | None:
    counts = Counter(resource.type for resource in found)
    entries = (f"gpu:{kind}:{count}" if kind else f"gpu:{count}" for kind, count in counts.items())
    return ",".join(entries) or None


def _amd(device: Mapping[str, Any]) -> list[Gres]:
    nodes = device["render_nodes"]
    if not nodes:
        raise GpuError(
            f"The {device['product_name']} at {device['address']} has no render node, so Slurm "
            f"cannot hand it to a job: {_why_no_render_node(device['driver'])}. "
            "To schedule only this host's processors, set gpu_vendor: cpu."
        )
    # A job that asks for a whole GPU must not be given a slice of one.
    mode = (device["compute_partition"] or "partition") if len(nodes) > 1 else ""
    kind = _type_name(f"{device['product_name']} {mode}")
    return [Gres(kind, node, "amd_gpu_env") for node in nodes]


def _why_no_render_node(driver: str | None) -> str:
    if driver is None:
        return "no driver is bound to it. Install and load amdgpu"
    if driver == "amdgpu":
        return "amdgpu did not bring it up. Read the kernel's log for the reason"
    return f"it is bound to {driver}. Bind it to amdgpu"


def _nvidia(devices: Sequence[Mapping[str, Any]]) -> list[Gres]:
    # sysfs does not say which /dev/nvidiaN is which card, so a mix of models gets no type.
    kinds = {_type_name(device["product_name"]) for device in devices}
    kind = kinds.pop() if len(kinds) == 1 else None
    return [Gres(kind, f"/dev/nvidia{minor}", "nvidia_gpu_env") for minor in range(len(devices))]


def _type_name(product_name: str) -> str:
    words = re.findall(r"[a-z0-9]+", product_name.lower())
    name = "_".join(word for word in words if word not in _BRAND_WORDS)
    return name if name[:1].isalpha() else f"model_{name}"  # Slurm reads a number as the count
