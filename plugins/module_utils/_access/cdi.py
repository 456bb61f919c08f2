"""AMD GPUs in the terms of the Container Device Interface. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from .._base.errors import GpuError
from .._hardware.count import counted_gpus, usable_gpus

KIND = "amd.com/gpu"
# The first that allows a name to start with a digit, and the last that Debian 12's podman reads.
_VERSION = "0.5.0"


def cdi_spec(gpu: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(gpu, Mapping) or "devices" not in gpu:
        raise GpuError("Expected ansible_facts.gpu. Run gpufleet.node.gpu_facts first.")
    names = device_names(gpu)
    if not names:  # Runtimes reject a file without devices.
        raise GpuError(
            "No AMD GPU of this host can compute, so CDI has none to describe. "
            "Leave the host out, or install and load amdgpu."
        )
    return {
        "cdiVersion": _VERSION,
        "kind": KIND,
        "devices": [{"name": name, **_edits(nodes)} for name, nodes in names.items()],
        **_edits(["/dev/kfd"]),
    }


def device_names(gpu: Mapping[str, Any]) -> dict[str, list[str]]:
    """The render nodes behind each name."""
    gpus = counted_gpus({"vendor": "amd", "devices": gpu["devices"]})
    usable, numbers = usable_gpus(gpus), count()
    numbered, addressed = {}, {}
    for device in gpus:
        # A GPU at fault keeps its numbers, so that they do not pass to its neighbour.
        own = {str(next(numbers)): [node] for node in device["render_nodes"]}
        if own and device in usable:
            numbered.update(own)
            addressed[device["address"]] = list(device["render_nodes"])
            if len(own) > 1:
                addressed.update(
                    {f"{device['address']}-{n}": v for n, v in enumerate(own.values())}
                )
    every = [node for nodes in numbered.values() for node in nodes]
    return {**numbered, **addressed, "all": every} if every else {}


def _edits(paths: Iterable[str]) -> dict[str, Any]:
    # Given only a path, the runtime looks the numbers up. Those of /dev/kfd change between boots.
    return {"containerEdits": {"deviceNodes": [{"path": path} for path in paths]}}
