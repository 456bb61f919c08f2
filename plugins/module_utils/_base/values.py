"""Inventory values as people type them. Ansible's argument validation converts nothing."""

from __future__ import annotations

import re

from .errors import GpuError

_WORDS = {
    "on": ("true", "yes", "y", "on", "1"),
    "off": ("false", "no", "n", "off", "0"),
    "unset": ("", "none", "null", "~"),
}
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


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


def duration(value: object, variable: str) -> int:
    """In seconds."""
    text = str(value).strip().strip("'\"").lower()
    if given := re.fullmatch(r"([0-9]{1,9})(?:\.0)? *(s|sec|m|min|h|d|)", text):
        return int(given[1]) * _SECONDS[given[2]]
    raise GpuError(f"{variable} is {value!r}. Give seconds, or a time such as 90s, 30m, 2h or 3d.")
