"""The folder on the controller with each host's latest burn-in, as JSON and as a page.

A run replaces only its own hosts, so one that is back from repair has the others to compare with.
"""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._burn_in.result import HostResult
from ...module_utils._health.memory import as_time
from ...module_utils._system.files import read_file, replace_file

FORMAT_VERSION = 1
JSON, PAGE = "burn-in.json", "burn-in.html"


def require_usable(folder: str) -> None:
    """It writes nothing."""
    nearest = next(each for each in (Path(folder), *Path(folder).parents) if os.path.lexists(each))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        raise GpuError(
            f"The burn-in's results cannot go to {folder}, as {nearest} is no folder that you may "
            "write. Name another in gpu_acceptance_dir."
        )
    load(folder)


def load(folder: str) -> list[HostResult]:
    path = f"{folder}/{JSON}"
    try:
        if (text := read_file(path)) is None:
            return []
        document = json.loads(text)
        if (version := document["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"it has format {version}, and this release reads {FORMAT_VERSION}")
        return [HostResult.parse(each) for each in document["hosts"]]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise GpuError(
            f"Cannot use the earlier results in {path}: {error}. Move the file away, or name "
            "another folder in gpu_acceptance_dir."
        ) from error


def add(folder: str, fresh: Iterable[HostResult]) -> None:
    from .page import render  # Imported late, to spare every run without a burn-in.

    with _locked(folder):
        latest = {host.host: host for host in (*load(folder), *fresh)}
        hosts, now = [latest[name] for name in sorted(latest)], as_time(time.time())
        entries = [host.as_dict() for host in hosts]
        document = {"format_version": FORMAT_VERSION, "time": now, "hosts": entries}
        replace_file(f"{folder}/{JSON}", f"{json.dumps(document)}\n".encode(), 0o644)
        replace_file(f"{folder}/{PAGE}", render(hosts, now).encode(errors="replace"), 0o644)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """A roll's nodes end at any time. A lock file would shut out the folder's other users."""
    try:
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise GpuError(f"Cannot use {folder}: {error.strerror}.") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
