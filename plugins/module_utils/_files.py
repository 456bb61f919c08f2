"""Compare the files that a role manages with the host's, so that only drifted ones are copied."""

from __future__ import annotations

import os
import stat
from typing import NamedTuple


class ManagedFile(NamedTuple):
    path: str
    content: str
    mode: str = "0644"


def read_file(path: str) -> str | None:
    try:
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def has_drifted(file: ManagedFile) -> bool:
    """Whether the content, the mode or the owner (always root:root) is not as it should be."""
    if read_file(file.path) != file.content:
        return True
    status = os.stat(file.path)
    return (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) != (int(file.mode, 8), 0, 0)
