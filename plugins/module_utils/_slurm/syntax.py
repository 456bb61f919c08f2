"""Slurm's Key=Value files, written so that no value can spill into another line or setting."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from .._errors import GpuError

HEADER = "# Managed by Ansible (gpufleet.node.slurm). Changes here are overwritten.\n"


def merge(
    defaults: Mapping[str, object],
    overrides: Mapping[str, object],
    variable: str,
    reserved: Iterable[str] = (),
) -> dict[str, object]:
    """As in Slurm, a key's case does not matter. Null drops a default."""
    spelling = {key.lower(): key for key in defaults}
    merged = dict(defaults)
    for key, value in overrides.items():
        if not re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII):
            raise GpuError(f"{variable} has the key {key!r}. Use the name of one Slurm setting.")
        if key.lower() in map(str.lower, reserved):
            raise GpuError(f"{variable} sets {key}, which the role works out itself. Remove it.")
        for item in _items(value):
            if isinstance(item, (dict, list)) or not _is_one_value(str(item)):
                raise GpuError(
                    f"{variable} sets {key} to {item!r}. Give one line of text, "
                    'without any of # " \\.'
                )
        merged[spelling.setdefault(key.lower(), key)] = value
    return {key: value for key, value in merged.items() if _items(value)}


def lines(settings: Mapping[str, object]) -> str:
    """One setting a line. A list repeats its key."""
    return "".join(
        f"{key}{' ' if key.lower() == 'include' else '='}{_text(item)}\n"
        for key, value in settings.items()
        for item in _items(value)
    )


def record(settings: Mapping[str, object]) -> str:
    """A node or a partition, on one line. A list is joined with commas."""
    texts = {key: ",".join(map(_text, _items(value))) for key, value in settings.items()}
    return " ".join(
        f"{key}={text}" if text and " " not in text else f'{key}="{text}"'
        for key, text in texts.items()
    )


def field(text: str, key: str) -> str | None:
    found = re.search(rf"(?:^|\s){key}=(\S+)", text, re.IGNORECASE)
    return found[1] if found else None


def check_name(name: str, what: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or name.upper() in ("ALL", "DEFAULT"):
        raise GpuError(
            f"Slurm cannot use {name!r} as {what}. Use letters, digits, dots, hyphens and "
            "underscores, and neither ALL nor DEFAULT."
        )


def _items(value: object) -> list[object]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _is_one_value(text: str) -> bool:
    return bool(text.strip()) and text.isprintable() and not set(text) & set('#"\\')


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
