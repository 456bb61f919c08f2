"""Read the kernel's attribute files, any of which can be missing, empty, garbled or vanishing."""

from __future__ import annotations

import os

_LARGEST_ATTRIBUTE = 65536


def read_bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as attribute:
            return attribute.read(_LARGEST_ATTRIBUTE)
    except OSError:
        return None


def read_text(path: str) -> str | None:
    try:
        return (read_bytes(path) or b"").decode().strip("\0 \t\r\n") or None
    except UnicodeDecodeError:
        return None


def read_line(path: str) -> str | None:
    """One line of printable text, as a name or a version should be."""
    text = read_text(path)
    return text if text and text.isprintable() else None


def parse_int(text: str | None, base: int = 10) -> int | None:
    try:
        return int(text or "", base)
    except ValueError:
        return None


def read_int(path: str, base: int = 10) -> int | None:
    return parse_int(read_text(path), base)


def read_pairs(path: str, separator: str = " ") -> dict[str, str]:
    lines = (line.partition(separator) for line in (read_text(path) or "").splitlines())
    return {key: value.strip() for key, _separator, value in lines}


def link_name(path: str) -> str | None:
    try:
        return os.path.basename(os.readlink(path))
    except OSError:
        return None


def list_names(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except OSError:
        return []


def is_asleep(device_path: str) -> bool:
    """Before Linux 6.13, most of amdgpu's attributes wake a GPU that is in this state."""
    return read_text(f"{device_path}/power/runtime_status") in ("suspended", "suspending")
