"""Signing keys, judged by fingerprint and never by file, as AMD extends its key in place."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .._commands import attempt, run
from .._errors import GpuError
from .plan import Key

_WARNING_PERIOD = 60 * 24 * 3600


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
    with tempfile.TemporaryDirectory() as home:
        Path(home, "key").write_bytes(content)
        listing = attempt(*_gpg(home), "--with-colons", "--show-keys", f"{home}/key").stdout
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


def trusted(key: Key, stored: str | None) -> Primary | None:
    """The stored key, if it is the pinned one and no other."""
    found = primaries(stored.encode()) if stored else []
    return found[0] if [primary.fingerprint for primary in found] == [key.fingerprint] else None


def keyring(key: Key, fetched: bytes, stored: str | None) -> str:
    """The text to store. The stored copy is merged in, so a stale mirror cannot set it back."""
    found = [primary.fingerprint for primary in primaries(fetched)]
    if set(found) != {key.fingerprint}:
        raise GpuError(
            f"{key.url} holds {' and '.join(found) or 'no OpenPGP key'}, but only "
            f"{key.fingerprint} is trusted. If the mirror is signed with a key of your own, serve "
            "that key alone and set rocm_key_fingerprint."
        )
    with tempfile.TemporaryDirectory() as home:
        Path(home, "stored").write_text(stored if stored and trusted(key, stored) else "")
        Path(home, "fetched").write_bytes(fetched)
        attempt(*_gpg(home), "--import", f"{home}/stored", f"{home}/fetched")
        newest_only = ("--export-options", "export-minimal")
        text = run(*_gpg(home), *newest_only, "--armor", "--export", key.fingerprint)
    primary = trusted(key, text)
    if not primary or primary.revoked:
        raise GpuError(f"The key at {key.url} is revoked or damaged. Get a good copy from AMD.")
    if primary.expires is not None and primary.expires < time.time():
        raise GpuError(
            f"The key at {key.url} {primary.expiry}. AMD extends it under the same "
            "fingerprint: update the mirror's copy, or wait for AMD's."
        )
    return text


def _gpg(home: str) -> tuple[str, ...]:
    return ("gpg", "--batch", "--no-autostart", "--homedir", home)
