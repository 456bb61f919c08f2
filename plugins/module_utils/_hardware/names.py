"""Name a GPU: its own word first, then our table, the host's ID files, and last its IDs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from .._system import sysfs
from .classify import AMD, INTEL, NVIDIA
from .models import Model
from .pci import PciDevice

_AMDGPU_IDS = ("opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids")
_PCI_IDS = tuple(
    f"usr/share/{folder}pci.ids{suffix}"
    for folder in ("misc/", "hwdata/", "")
    for suffix in ("", ".gz")
)
_BRANDS = {AMD: "AMD", NVIDIA: "NVIDIA", INTEL: "Intel"}


def product_name(
    device: PciDevice, revision: int | None, model: Model | None, roots: tuple[str, ...]
) -> tuple[str, str]:
    """Return the name and its source. The ID files are looked for under each of `roots`."""
    vendor, ident = device.vendor_id, device.device_id
    if device.path and (name := sysfs.read_line(f"{device.path}/product_name")):
        return name, "sysfs"
    if model:
        return model.name, "table"
    if ident is None:
        return _branded(vendor, f"GPU {vendor:04x}"), "ids"
    if vendor == AMD and (name := _from_amdgpu_ids(roots, ident, revision)):
        return name, "amdgpu.ids"
    if name := _from_pci_ids(roots, vendor, ident):
        return _branded(vendor, name), "pci.ids"
    return _branded(vendor, f"GPU {vendor:04x}:{ident:04x}"), "ids"


def _branded(vendor: int, name: str) -> str:
    brand = _BRANDS.get(vendor, "")
    return name if name.startswith(brand) else f"{brand} {name}"


@lru_cache
def _from_amdgpu_ids(roots: tuple[str, ...], ident: int, revision: int | None) -> str | None:
    row = re.compile(rf"^{ident:04x},[ \t]*([0-9a-f]{{1,2}}),[ \t]*(\S.*)", re.I | re.M)
    rows = [found for text in _texts(roots, _AMDGPU_IDS) for found in row.findall(text)]
    exact = [name for listed, name in rows if int(listed, 16) == revision]
    names = {name.strip() for name in exact[:1] or [name for _revision, name in rows]}
    # Among several models, pci.ids has the name that covers them all.
    return names.pop() if len(names) == 1 else None


@lru_cache
def _from_pci_ids(roots: tuple[str, ...], vendor: int, ident: int) -> str | None:
    for text in _texts(roots, _PCI_IDS):
        section = re.search(rf"^{vendor:04x} .*\n((?:[\t#].*\n?|\n)*)", text, re.M)
        row = section and re.search(rf"^\t{ident:04x} +(\S.*)", section[1], re.M)
        if row:
            marketed = re.search(r"\[(.+)\]", row[1])  # "chip [product]"
            return (marketed or row)[1].strip()
    return None


def _texts(roots: tuple[str, ...], paths: tuple[str, ...]) -> Iterator[str]:
    # Imported late: the exporter shares this reader, and almost never gets here.
    import gzip
    import zlib

    for path in (os.path.join(root, path) for root in roots for path in paths):
        opener = gzip.open if path.endswith(".gz") else open
        try:
            with opener(path, "rt", encoding="utf-8", errors="replace") as database:
                yield database.read()
        except (OSError, EOFError, zlib.error):
            continue
