"""Signing keys, judged by fingerprint and never by file, as AMD extends its key in place."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..._base.errors import GpuError
from ..._system.commands import has, run
from ..._system.scratch import attempt_in, scratch_folder
from ..catalog.repositories import Key
from . import openpgp

_DAY = 24 * 3600
_WARNING_PERIOD = 60 * _DAY


class Primary(NamedTuple):
    fingerprint: str
    expires: int | None  # when it, or its last signing subkey, can no longer sign
    revoked: bool = False

    @property
    def expires_soon(self) -> bool:
        return self.expires is not None and self.expires < time.time() + _WARNING_PERIOD

    @property
    def expiry(self) -> str:
        tense = "expired" if (self.expires or 0) < time.time() else "expires"
        return f"{tense} on {time.strftime('%Y-%m-%d', time.gmtime(self.expires))}"


def primaries(content: bytes) -> list[Primary]:
    with scratch_folder() as home:
        Path(home, "key").write_bytes(content)
        listing = attempt_in(
            home, *_gpg(home), "--with-colons", "--show-keys", f"{home}/key"
        ).stdout
    blocks = f"\n{listing}".split("\npub:")[1:]
    return [_primary([row.split(":") for row in f"pub:{block}".splitlines()]) for block in blocks]


def _primary(rows: list[list[str]]) -> Primary:
    def end(row: list[str]) -> float:
        return float(row[6] or "inf")

    signers = [end(row) for row in rows if row[0] == "sub" and "s" in row[11]]
    expires = min(end(rows[0]), max(signers, default=float("inf")))
    return Primary(
        next(row[9] for row in rows if row[0] == "fpr"),
        None if expires == float("inf") else int(expires),
        revoked=rows[0][1] == "r",
    )


def fingerprints(content: bytes) -> list[str]:
    if has("gpg"):
        return [primary.fingerprint for primary in primaries(content)]
    return openpgp.fingerprints(content)


def trusted(key: Key, stored: str | None) -> Primary | None:
    """The stored key, if it is a pinned one and no other."""
    found = primaries(stored.encode()) if stored else []
    return found[0] if len(found) == 1 and found[0].fingerprint in key.fingerprints else None


def was_fetched_today(path: str) -> bool:
    """A stored key's time is that of the last request for it, whatever the answer was."""
    return abs(time.time() - os.path.getmtime(path)) < _DAY


def keyring(key: Key, fetched: bytes, copies: Sequence[str]) -> str:
    """The text to store, merged with the `copies` that the host has.

    So a stale mirror cannot set the key back, and it keeps its earlier self-signatures, without
    which Debian 13 rejects all that was signed before the key was last extended.
    """
    if not has("gpg"):
        raise GpuError(
            f"gpg is missing, so the key at {key.url} cannot be checked. Install or reinstall the "
            "package gpg (gnupg2 on EL), and run again."
        )
    fingerprint = pinned_fingerprint(key, fetched)
    with scratch_folder() as home:
        Path(home, "fetched").write_bytes(fetched)
        attempt_in(
            home, *_gpg(home), "--import", *filter(os.path.isfile, copies), f"{home}/fetched"
        )
        text = run(*_gpg(home), "--armor", "--export", fingerprint)
    primary = trusted(key, text)
    if not primary or primary.revoked:
        raise GpuError(f"The key at {key.url} is revoked or damaged. Get a good copy from AMD.")
    if primary.expires is not None and primary.expires < time.time():
        raise GpuError(
            f"The key at {key.url} {primary.expiry}. AMD extends it under the same "
            "fingerprint: update the mirror's copy, or wait for AMD's."
        )
    return text


def keyring_without_gpg(key: Key, fetched: bytes) -> str:
    """Never to be stored: it is held to the fingerprint, but may be revoked or expired."""
    pinned_fingerprint(key, fetched)
    return openpgp.armored(fetched)


def pinned_fingerprint(key: Key, fetched: bytes) -> str:
    """Refuses a file with any other key, or with more than one."""
    found = fingerprints(fetched)
    if len(set(found)) != 1 or found[0] not in key.fingerprints:
        raise GpuError(
            f"{key.url} holds {' and '.join(found) or 'no OpenPGP key'}, but only "
            f"{key.named} is trusted. If the mirror is signed with a key of your own, serve "
            "that key alone and set rocm_key_fingerprint."
        )
    return found[0]


def _gpg(home: str) -> tuple[str, ...]:
    return ("gpg", "--batch", "--no-autostart", "--homedir", home)
