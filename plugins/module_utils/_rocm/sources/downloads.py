"""Reading from a mirror that may fail: what went wrong, when to try again, and what is kept."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from typing import TypeVar

from ..._base.errors import GpuError, full_disk

# From the first download until the host is verified, so that a rerun starts where this one stopped.
FOLDER = "/var/cache/gpufleet-rocm-downloads"
STAGE = "/var/cache/gpufleet-rocm"  # a rehearsal's scratch folder
_LONGEST_PAUSE = 60
_T = TypeVar("_T")


class NotThereError(GpuError):
    """The mirror answered that it has no such file."""


class TransientError(GpuError):
    """The same request may well succeed in a moment."""


def unreachable(what: str, said: str) -> GpuError:
    """Explain a failed read from AMD's server or its mirror."""
    if error := full_disk(said, FOLDER, STAGE):
        return error
    kind: type[GpuError] = GpuError
    if "SHA1 is not" in said:
        remedy = (
            "This system rejects the SHA-1 self-signature of the signing key. Use a copy of the "
            "key that AMD has signed anew, or a mirror signed with your own; checking stays on."
        )
    elif "No binding signature at time" in said:
        remedy = (
            "It was signed before the key was last extended, and this system then wants the key's "
            "earlier self-signature too. Pin a later release (7.1 verifies on Debian 13), or let "
            "rocm_mirror's key file hold the earlier copy as well; checking stays on."
        )
    elif re.search(r"\s40[13]\s", said):
        remedy = "Access was denied. Check the user and password in rocm_mirror."
    elif re.search("NO_PUBKEY|Missing key|BADSIG|is not signed", said):
        remedy = "It is not signed by the trusted key. Check rocm_mirror and rocm_key_fingerprint."
    elif re.search(r"\s404\s|File not found|Failed to stat|read a file:// file|open file /", said):
        kind = NotThereError
        remedy = (
            "It is not there. Check that AMD built this release for this system and that "
            "rocm_mirror has it; rocm_releases can name another driver or graphics folder."
        )
    else:
        kind = TransientError
        remedy = "Check the network, the proxy and rocm_mirror, then run again."
    return kind(f"Cannot read {what}. {remedy} ROCm was left as it was.\n{said}")


def persevere(work: Callable[[], _T], retries: int, folder: str = FOLDER) -> _T:
    """Try again after 2, 4, 8 ... seconds. An attempt that got further starts the count anew."""
    failures, most = 0, kept_bytes(folder)
    while True:
        try:
            return work()
        except TransientError:
            kept = kept_bytes(folder)
            failures, most = 1 if kept > most else failures + 1, max(most, kept)
            if failures > retries:
                raise
            time.sleep(min(2**failures, _LONGEST_PAUSE))


def kept_bytes(folder: str = FOLDER) -> int:
    paths = (os.path.join(top, name) for top, _folders, names in os.walk(folder) for name in names)
    return sum(os.lstat(path).st_size for path in paths)
