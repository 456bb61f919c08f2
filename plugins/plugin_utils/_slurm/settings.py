"""Undo YAML's reading of a Slurm setting, where that is not what was meant."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...module_utils._base.errors import GpuError
from .source import spelling

# Slurm takes these as hours:minutes:seconds, and a bare number as minutes.
_TIMES = (
    *("maxtime", "defaulttime", "preemptexempttime"),
    *("prioritycalcperiod", "prioritydecayhalflife", "prioritymaxage"),
)
# Other durations are in seconds, which is also what YAML makes of a time.
_MINUTES = ("overtimelimit", "resvoverrun")
_NAMES = re.compile(
    r"(allow|deny)(accounts|groups|qos)|features?|qos|alternate|reason|comment|extra|licenses"
    r"|.*(name|addr|host|user|pass)"
)
_LEAST_OCTAL, _LEAST_SEXAGESIMAL = 8, 60  # typed as 010 and as 1:00


def as_meant(value: object, key: object = "") -> object:
    if isinstance(value, Mapping):
        return {name: as_meant(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [as_meant(item, key) for item in value]
    if isinstance(value, (int, float)):
        if typed := spelling(key, value):
            return _choose(str(key), value, typed)
        _refuse_if_ambiguous(str(key), value)
    return value


def _is_name(word: str) -> bool:
    return _NAMES.fullmatch(word) is not None and word != "exclusiveuser"  # which is a flag


def _refuse_if_ambiguous(key: str, value: float) -> None:
    word, unknown = key.lower(), "and how it was typed cannot be found"
    is_whole = isinstance(value, int) and not isinstance(value, bool)
    if _is_name(word) and not (is_whole and 0 <= value < _LEAST_OCTAL):
        # Not echoed, as it may be a password.
        raise GpuError(
            f"{key} is a number or a boolean, {unknown}. YAML changes names such as 010, 6.10 "
            f'and on. Put it in quotes: {key}: "...".'
        )
    if word in (*_TIMES, *_MINUTES) and value >= _LEAST_SEXAGESIMAL:
        minutes, seconds = divmod(int(value), 60)
        time = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        as_time = f'{key}: "{time}" or ' if word in _TIMES else ""
        raise GpuError(
            f"{key} is {value}, {unknown}. YAML makes that of {time} too, and Slurm would take it "
            f'as minutes. Put what you mean in quotes: {as_time}{key}: "{value}". '
            "End an expression with | string."
        )


def _choose(key: str, value: float, typed: str) -> object:
    word = key.lower()
    if _is_name(word):
        return typed
    if word in _TIMES and typed.count(":") == 2:
        return typed
    if word in _TIMES and ":" in typed:
        raise GpuError(
            f"{key}: {typed} is {value} minutes to YAML, but minutes and seconds to Slurm. "
            f'Write hours, minutes and seconds: "{typed}:00" or "0:{typed}".'
        )
    if word in _MINUTES and ":" in typed:
        raise GpuError(f"{key}: {typed} is {value} to YAML. Give a number of minutes.")
    if re.fullmatch("0[0-9]+", typed) and int(typed) != value:
        raise GpuError(
            f"{key}: {typed} is octal to YAML, which makes it {value}. "
            f"Write {int(typed)} or {value}."
        )
    return value
