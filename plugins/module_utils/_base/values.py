"""Inventory values as people type them. Ansible's argument validation converts nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .errors import GpuError

_WORDS = {
    "on": ("true", "yes", "y", "on", "1"),
    "off": ("false", "no", "n", "off", "0"),
    "unset": ("", "none", "null", "~"),
}
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _word(value: object) -> str:
    return str(value).strip().strip("'\"").strip().lower()


def is_unset(value: object) -> bool:
    return _word(value) in _WORDS["unset"]


def text(value: object) -> str | None:
    return None if is_unset(value) else str(value).strip()


def is_plain_path(path: str) -> bool:
    """Whether it is absolute, and a unit file can hold it without quoting."""
    return re.fullmatch(r"/[A-Za-z0-9_./+@=,-]*", path) is not None


def words(value: object) -> list[str]:
    """The items of a list, of what INI makes of one, or of text with commas or blanks."""
    given = " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    return [] if is_unset(given) else re.findall(r"""[^\s,'"()[\]]+""", given)


def is_off(value: object) -> bool:
    """For a variable that takes `false` beside values of another kind."""
    return _word(value) in _WORDS["off"]


def switch(value: object, variable: str) -> str:
    """Read a flag that has three states: `on`, `off` (undo) and `unset` (hands off)."""
    for state, spellings in _WORDS.items():
        if _word(value) in spellings:
            return state
    raise GpuError(f"{variable} is {value!r}. Set it to true or false, or leave it unset.")


def choice(value: object, variable: str, choices: Sequence[str]) -> str:
    """As `choices` spells it."""
    for each in choices:
        if each.lower() == _word(value):
            return each
    listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
    raise GpuError(f"{variable} is {value!r}. Set it to {listed}.")


def count(value: object, variable: str, least: int = 0, most: int | None = None) -> int:
    """Unset counts as none."""
    given = re.fullmatch(r"([0-9]{1,18})(?:\.0)?", "0" if is_unset(value) else _word(value))
    if given and least <= int(given[1]) <= (most or int(given[1])):
        return int(given[1])
    bounds = f" from {least} to {most}" if most else f" from {least} up" if least else ", such as 8"
    raise GpuError(f"{variable} is {value!r}. Give a whole number{bounds}.")


def count_or_share(value: object, variable: str) -> str:
    """As `3` or `10%`."""
    given = re.fullmatch(r"0*([1-9][0-9]{0,8})(?:\.0)? *(%?)", _word(value))
    if given and not (given[2] and int(given[1]) > 100):
        return given[1] + given[2]
    raise GpuError(f"{variable} is {value!r}. Give a number from 1 up, or a share from 1% to 100%.")


def duration(value: object, variable: str, least: int = 0, most: int | None = None) -> int:
    """In seconds."""
    if given := re.fullmatch(r"([0-9]{1,9})(?:\.0)? *(s|sec|m|min|h|d|)", _word(value)):
        seconds = int(given[1]) * _SECONDS[given[2]]
        if least <= seconds <= (most or seconds):
            return seconds
    bounds = f" from {least} to {most}" if most else f" from {least} up" * bool(least)
    raise GpuError(
        f"{variable} is {value!r}. Give seconds{bounds}, or a time such as 90s, 30m, 2h or 3d."
    )
