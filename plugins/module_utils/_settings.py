"""Inventory values as people type them. Ansible's argument validation converts nothing."""

from __future__ import annotations

from ._errors import GpuError

_WORDS = {
    "on": ("true", "yes", "y", "on", "1"),
    "off": ("false", "no", "n", "off", "0"),
    "unset": ("", "none", "null", "~"),
}


def is_unset(value: object) -> bool:
    return str(value).strip().lower() in _WORDS["unset"]


def switch(value: object, variable: str) -> str:
    """Read a flag that has three states: `on`, `off` (undo) and `unset` (hands off)."""
    word = str(value).strip().lower()
    for state, spellings in _WORDS.items():
        if word in spellings:
            return state
    raise GpuError(f"{variable} is {value!r}. Set it to true or false, or leave it unset.")
