"""A command line, read as the kernel reads it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

UNSET = "unset"
END = "--"  # What follows is init's.
_LISTS = ("pci", "iommu", "amd_iommu", "intel_iommu", "modprobe.blacklist", "mitigations")


class Argument(NamedTuple):
    text: str  # as AMD writes it
    spellings: Mapping[str, str]  # a pattern for each value, of which the first match counts
    final: str = ""  # a value that no later word undoes

    def value_in(self, line: str) -> str:
        return self._deciding(line)[0]

    def is_in(self, line: str) -> bool:
        """In any spelling, and not undone."""
        return self.value_in(line) == self.value_in(self.text)

    def rival_in(self, line: str) -> str | None:
        """The word that gives it another value."""
        return None if self.is_in(line) else self._deciding(line)[1]

    def _deciding(self, line: str) -> tuple[str, str | None]:
        found: tuple[str, str | None] = (UNSET, None)
        for word in split(line):
            for item in _items(word):
                values = (v for v, form in self.spellings.items() if re.fullmatch(form, item))
                if (value := next(values, None)) and found[0] != self.final:
                    found = (value, word)
        return found


def split(line: str) -> list[str]:
    words: list[str] = re.findall(r'(?:[^\s"]|"[^"]*"?)+', line)
    return words[: words.index(END)] if END in words else words


def _items(word: str) -> Iterator[str]:
    """`pci=a,b` is `pci=a pci=b`. The kernel drops double quotes, and GRUB single ones."""
    name, equals, value = re.sub("[\"']", "", word).partition("=")
    name = name.replace("-", "_")
    for part in value.split(",") if name in _LISTS else [value]:
        yield f"{name}{equals}{part}"
