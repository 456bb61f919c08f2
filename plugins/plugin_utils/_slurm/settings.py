"""Undo YAML's reading of a Slurm setting, where that is not what was meant."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...module_utils._core.errors import GpuError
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


def as_meant(value: object, key: object = "") -> object:
    if isinstance(value, Mapping):
        return {name: as_meant(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [as_meant(item, key) for item in value]
    if isinstance(value, (int, float)) and (typed := spelling(key, value)):
        return _choose(str(key), value, typed)
    return value


def _choose(key: str, value: float, typed: str) -> object:
    word = key.lower()
    is_flag = word == "exclusiveuser"
    if _NAMES.fullmatch(word) and not is_flag:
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
