"""Slurm's Key=Value files, written so that no value can spill into another line or setting."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from .._base.errors import GpuError

HEADER = "# Managed by Ansible (gpufleet.node.slurm). Changes here are overwritten.\n"

# Each of these starts a line that has settings of its own.
_RECORDS = ("nodeset", "downnodes", "frontendname")
# Of any other key that is given twice, Slurm keeps only the last.
_REPEATED = (
    *_RECORDS,
    *("include", "slurmctldhost", "controlmachine", "controladdr"),
    *("prolog", "epilog", "prologslurmctld", "epilogslurmctld"),
)
# Commands, paths and prose, in which a comma or a space separates nothing.
_FREE_TEXT = re.compile(
    r".*(prog|program|(pro|epi)log(slurmctld)?|file|dir|loc|location|config|mountpoint|pass)"
    r"|tmpfs|reason|comment|extra",
    re.IGNORECASE,
)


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
        _check_list(key, value, variable)
        merged[spelling.setdefault(key.lower(), key)] = value
    return {key: value for key, value in merged.items() if _items(value)}


def lines(settings: Mapping[str, object]) -> str:
    """One setting a line. A list repeats the keys that Slurm reads more than once."""
    return "".join(
        f"{_line(key, _text(key, each))}\n"
        for key, value in settings.items()
        for each in (_items(value) if key.lower() in _REPEATED else [value])
    )


def record(settings: Mapping[str, object]) -> str:
    """A node or a partition, on one line."""
    texts = {key: _text(key, value).strip() for key, value in settings.items()}
    return " ".join(
        f"{key}={text}" if text and " " not in text else f'{key}="{text}"'
        for key, text in texts.items()
    )


def field(text: str, key: str) -> str | None:
    found = re.search(rf"(?:^|\s){key}=(\S+)", text, re.IGNORECASE)
    return found[1] if found else None


def _items(value: object) -> list[object]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _is_one_value(text: str) -> bool:
    return bool(text.strip()) and text.isprintable() and not set(text) & set('#"\\')


def _check_list(key: str, value: object, variable: str) -> None:
    if len(_items(value)) > 1 and _FREE_TEXT.fullmatch(key) and key.lower() not in _REPEATED:
        raise GpuError(f"{variable} sets {key} to a list, but Slurm takes one value. Give a text.")


def _line(key: str, text: str) -> str:
    if key.lower() in _RECORDS or " " not in text.strip():
        return f"{key}{' ' if key.lower() == 'include' else '='}{text}"
    if _FREE_TEXT.fullmatch(key):
        return f'{key}="{text.strip()}"'
    raise GpuError(
        f"{key} is {text!r}, which Slurm would end at the space. Give several values as a list, "
        "and each setting a key of its own."
    )


def _text(key: str, value: object) -> str:
    text = ",".join(_word(key, item) for item in _items(value))
    return text if _FREE_TEXT.fullmatch(key) else re.sub(" *, *", ",", text)


def _word(key: str, item: object) -> str:
    if item is False and key.lower() == "preemptmode":
        return "off"  # YAML reads that word as false, and Slurm has no other for it.
    if isinstance(item, bool):
        return "yes" if item else "no"
    return str(item)
