"""Replace a file so that node_exporter sees the old one or the new one, and never a part."""

from __future__ import annotations

import os
from contextlib import suppress

from .._errors import GpuError


def replace(path: str, content: bytes) -> None:
    # node_exporter reads only *.prom, so it passes over the draft.
    draft = f"{path}.{os.getpid()}.tmp"
    try:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        with open(draft, "xb") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(content)
        os.replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(draft)
        raise GpuError(
            f"Cannot write {path}: {error.strerror}. Any earlier file is kept. "
            "Check that its folder exists, is writable and has space."
        ) from error
