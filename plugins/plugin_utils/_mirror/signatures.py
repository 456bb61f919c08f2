"""Check signatures with gpg and rpm, against the pinned key and no other."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._system.scratch import attempt_in, scratch_folder


class Signer(NamedTuple):
    fingerprint: str
    keyring: str  # armored, and already held to the fingerprint

    def signed_text(self, url: str, document: bytes) -> str:
        """Only what the signature covers. Anything may stand before or after that."""
        with scratch_folder() as home:
            Path(home, "document").write_bytes(document)
            self._verify(url, home, "--output", f"{home}/text", "--decrypt", f"{home}/document")
            return Path(home, "text").read_text(encoding="utf-8", errors="replace")

    def check_detached(self, url: str, document: bytes, signature: bytes) -> None:
        with scratch_folder() as home:
            Path(home, "document").write_bytes(document)
            Path(home, "signature").write_bytes(signature)
            self._verify(url, home, "--verify", f"{home}/signature", f"{home}/document")

    def check_rpms(self, places: Mapping[str, Path]) -> None:
        """`places` has each package's file, by its path in the copy."""
        with scratch_folder() as database:
            Path(database, "key").write_text(self.keyring)
            rpmkeys = ("rpmkeys", "--dbpath", database)
            if (result := attempt_in(database, *rpmkeys, "--import", f"{database}/key")).rc:
                raise GpuError(
                    f"rpmkeys cannot import the key {self.fingerprint}. Put right what it names, "
                    f"then run again.\n{result.tail}"
                )
            # A package without any signature passes too, as "digests OK".
            said = attempt_in(
                database, *rpmkeys, "--checksig", *map(str, places.values())
            ).stdout.splitlines()
        for path, place in places.items():
            if f"{place}: digests signatures OK" not in said:
                raise self._not_signed(path)

    def _verify(self, url: str, home: str, *words: str) -> None:
        gpg = ("gpg", "--batch", "--no-autostart", "--homedir", home)
        Path(home, "key").write_text(self.keyring)
        attempt_in(home, *gpg, "--import", f"{home}/key")
        result = attempt_in(home, *gpg, "--status-fd=1", *words)
        if result.rc or "\n[GNUPG:] GOODSIG " not in f"\n{result.stdout}":
            raise self._not_signed(url)

    def _not_signed(self, what: str) -> GpuError:
        return GpuError(
            f"{what} is not signed by the key {self.fingerprint}, or was changed after signing. "
            "Check where the copy is taken from, and rocm_key_fingerprint."
        )
