"""ROCm release numbers, as AMD writes them and as people type them."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ..._base.errors import GpuError

_DOTTED = re.compile(r"(\d{1,2})\.(\d{1,2})(?:\.(\d{1,2}))?(?:\.\d{5})?(?:-\d[\w.~]*)?", re.A)
# 60204 on its own, or as amdgpu-install has it in 6.2.60204-1
_CODED = re.compile(r"(?:\d\.\d\.)?(\d{5})(?:-\d[\w.~]*)?", re.A)


class Version(NamedTuple):
    major: int
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return f"{self.series}.{self.patch}"

    @property
    def series(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def directory(self) -> str:
        """AMD's URLs drop a zero patch. Package names and folders on disk keep it."""
        return str(self) if self.patch else self.series

    @property
    def code(self) -> str:
        """What the version of every classic package contains."""
        return f"{self.major}{self.minor:02}{self.patch:02}"

    @property
    def is_core_sdk(self) -> bool:
        return self >= (7, 9)

    @classmethod
    def from_code(cls, code: str) -> Version:
        return cls(int(code[:-4]), int(code[-4:-2]), int(code[-2:]))


def leading_version(text: str) -> Version | None:
    """The upstream part of a package version."""
    match = re.match(r"(?:\d+:)?(\d+)\.(\d+)(?:\.(\d+))?", text, re.A)
    return Version(*(int(part or 0) for part in match.groups())) if match else None


def parse_version(
    value: object, known: Collection[Version], active: str | None, subject: str = "rocm_version"
) -> Version:
    """`known` and `active` settle what is ambiguous. The result need not be among them."""
    text = str(value).strip().lower().removeprefix("v")
    if match := _CODED.fullmatch(text):
        return Version.from_code(match[1])
    if match := _DOTTED.fullmatch(text):
        version = Version(*(int(part or 0) for part in match.groups()))
        if isinstance(value, float) and version.minor == 1 and str(version) != active:
            raise GpuError(
                f"{subject} was read as the number {version.series}, which could be release "
                f"{version.series} or {version.series}0. Put it in quotes, or write {version}."
            )
        return version
    if re.fullmatch(r"[3-9]\d{1,2}|1\d{2,3}", text, re.A):
        return _from_digits(text, known)
    newest = ", ".join(str(version) for version in sorted(known)[-4:])
    raise GpuError(
        f"{subject} is {text!r}, which is not a release. A pin names exactly one, such as "
        f"'6.4.3'. The newest that this collection knows are {newest}."
    )


def _from_digits(digits: str, known: Collection[Version]) -> Version:
    """Puppet's form, with the dots left out: 54, 61, 431."""
    for version in sorted(known):
        if digits in (version.directory.replace(".", ""), str(version).replace(".", "")):
            return version
    split = 2 if digits.startswith("1") else 1
    return Version(int(digits[:split]), *(int(digit) for digit in digits[split:]))
