"""List the RDMA devices, which RoCE has as well as InfiniBand."""

from __future__ import annotations

import os
from collections.abc import Iterator

from .._system import sysfs
from .pci import ADDRESS

FOLDER = "sys/class/infiniband"


def rdma_devices(sysroot: str) -> Iterator[tuple[str, str | None]]:
    """The folder of each, and its PCI address unless it is made in software."""
    folder = os.path.join(sysroot, FOLDER)
    for name in sorted(sysfs.list_names(folder)):
        device = f"{folder}/{name}"
        if os.path.lexists(f"{device}/device/physfn"):  # Virtual functions come and go with pods.
            continue
        parent = os.path.basename(os.path.realpath(f"{device}/device"))
        yield device, parent if ADDRESS.fullmatch(parent) else None
