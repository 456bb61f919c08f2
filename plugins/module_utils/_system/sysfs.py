"""Read the kernel's attribute files, any of which can be missing, empty, garbled or vanishing."""

from __future__ import annotations

import os

_LARGEST_ATTRIBUTE = 65536
# Before Linux 6.13, most of amdgpu's attributes wake a GPU that is in one of these states.
ASLEEP = ("suspended", "suspending")


def read_bytes(path: str) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # Cheaper than open(), for hundreds of files.
        try:
            return os.read(descriptor, _LARGEST_ATTRIBUTE)
        finally:
            os.close(descriptor)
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


def power_status(device_path: str) -> str | None:
    return read_text(f"{device_path}/power/runtime_status")
