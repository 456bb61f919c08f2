"""Which GPU is cardN. One that leaves the bus keeps its number, so the others keep theirs."""

from __future__ import annotations

from collections.abc import Collection

from .._system.files import read_file, replace_file


class Numbering:
    """With a `folder`, later processes number the GPUs in the same way."""

    def __init__(self, folder: str | None = None) -> None:
        self._file = folder and f"{folder}/cards"
        self.addresses = (read_file(self._file) or "").split() if self._file else []

    def notice(self, present: Collection[str]) -> None:
        """`present` is in PCI order, to which a GPU that was never seen brings the numbers back."""
        if not set(present) <= set(self.addresses):
            self.addresses = list(present)
            if self._file:
                replace_file(self._file, "\n".join(present).encode(), 0o600)

    def name(self, address: str) -> str:
        return f"card{self.addresses.index(address)}"
