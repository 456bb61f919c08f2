"""Inventory values as people type them. Ansible's argument validation converts nothing."""

from __future__ import annotations

import re

from .errors import GpuError

_WORDS = {
    "on": ("true", "yes", "y", "on", "1"),
    "off": ("false", "no", "n", "off", "0"),
    "unset": ("", "none", "null", "~"),
}


def is_unset(value: object) -> bool:
    return str(value).strip().lower() in _WORDS["unset"]


def is_plain_path(path: str) -> bool:
    """Whether it is absolute, and a unit file can hold it without quoting."""
    return re.fullmatch(r"/[A-Za-z0-9_./+@=,-]*", path) is not None


def words(value: object) -> list[str]:
    """The items of a list, of what INI makes of one, or of text with commas or blanks."""
    text = " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    return [] if is_unset(text) else re.findall(r"""[^\s,'"()[\]]+""", text)


def switch(value: object, variable: str) -> str:
    """Read a flag that has three states: `on`, `off` (undo) and `unset` (hands off)."""
    word = str(value).strip().lower()
    for state, spellings in _WORDS.items():
        if word in spellings:
            return state
    raise GpuError(f"{variable} is {value!r}. Set it to true or false, or leave it unset.")
