"""What only NVIDIA's driver tells of a GPU: whether it is a slice of one, or is split up."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._system import sysfs

# A vGPU has its card's device ID. Its name ends in its memory and its series, as A10-4Q does.
_VGPU = re.compile(r".*-[0-9]+[ABCQ](?:[0-9]|ME)?")


class Split(NamedTuple):
    vgpu_name: str | None = None
    mig_instances: int = 0


def read_split(sysroot: str, address: str) -> Split:
    driver = os.path.join(sysroot, "proc/driver/nvidia")
    told = sysfs.read_pairs(f"{driver}/gpus/{address}/information", ":")
    model, minor = told.get("Model", ""), told.get("Device Minor")
    instances = sysfs.list_names(f"{driver}/capabilities/gpu{minor}/mig")
    return Split(model if _VGPU.fullmatch(model) else None, len(instances))
