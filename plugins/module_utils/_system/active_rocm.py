"""Which ROCm is installed: AMD's in /opt/rocm, or else the distribution's."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from . import sysfs

_VERSION_FILES = ("opt/rocm/.info/version", "opt/rocm/core/.info/version")


def active_rocm(root: str) -> str | None:
    texts = (sysfs.read_line(os.path.join(root, file)) for file in _VERSION_FILES)
    version = next(filter(None, texts), None)
    # A link of that name is AMD's, whose rocminfo is not numbered like its ROCm.
    rocminfo = os.path.join(root, "usr/bin/rocminfo")
    if not version and os.path.exists(rocminfo) and not os.path.islink(rocminfo):
        version = _from_dpkg(root) or _from_rpm(root)
    # Without a package's epoch, or a build number.
    release = re.match(r"(?:[0-9]+:)?([0-9]+(?:\.[0-9]+)+)", version) if version else None
    return release[1] if release else None


def _from_dpkg(root: str) -> str | None:
    """From its database, as starting dpkg-query would cost more than reading all the GPUs."""
    with suppress(OSError), open(os.path.join(root, "var/lib/dpkg/status"), "rb") as status:
        database = status.read()
        start = database.find(b"Package: rocminfo\n")
        version = database.find(b"\nVersion: ", start)
        if start >= 0 and version >= 0:
            return database[version : version + 80].split()[1].decode("ascii", "replace")
    return None


def _from_rpm(root: str) -> str | None:
    from .commands import attempt  # Imported late: few hosts get here.

    query = ("--query", "--queryformat", "%{VERSION}", "rocminfo")
    result = attempt("rpm", "--root", os.path.abspath(root), *query, timeout=2)
    return None if result.rc else result.stdout
