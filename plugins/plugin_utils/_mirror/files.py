"""A file of AMD's, as an index describes it, and its place in the copy."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils._base.errors import GpuError

# No part starts with a dot, so a path can neither climb nor reach the folder of downloads.
_PART = r"[\w+~%@=^-][\w.+~%@=^:-]*"
_PATH = re.compile(rf"{_PART}(/{_PART})*", re.A)
CHUNK = 1 << 20


class DamagedError(GpuError):
    """What the origin sent is not what its index describes."""


class File(NamedTuple):
    url: str  # at AMD, and not percent-encoded
    size: int
    algorithm: str
    digest: str

    @property
    def path(self) -> str:
        return path_of(self.url)

    def is_at(self, place: Path) -> bool:
        if not place.is_file() or place.stat().st_size != self.size:
            return False
        digest = hashlib.new(self.algorithm)
        with place.open("rb") as stream:
            while chunk := stream.read(CHUNK):
                digest.update(chunk)
        return digest.hexdigest() == self.digest


def path_of(url: str) -> str:
    """Where rocm_mirror has it: all of AMD's hosts share one tree."""
    return _plain(urlsplit(url).path.removeprefix("/"), url)


def below(url: str, path: str) -> str:
    """The URL of a path that an index names."""
    return f"{url}/{_plain(path.removeprefix('./'), url)}"


def _plain(path: str, source: str) -> str:
    if not _PATH.fullmatch(path):
        raise GpuError(
            f"{source} names the path {path!r}, which is not a plain path inside the repository. "
            "Check where the copy is taken from."
        )
    return path


def amount(size: float) -> str:
    for unit in ("kB", "MB"):
        if (size := size / 1000) < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} GB"
