"""Temporary folders, and tools that work in one."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from .._base.errors import full_disk, writing
from .commands import Result, attempt


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory(dir=parent) as folder, writing(folder):
        yield folder


def attempt_in(folder: str, *argv: str) -> Result:
    """For a tool whose failure is a verdict on a key or a signature, unless the disk was full."""
    result = attempt(*argv)
    if result.rc and (error := full_disk(result.stderr, folder)):
        raise error
    return result
