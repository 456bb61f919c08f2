"""The role's variables, checked."""

from __future__ import annotations

from .._base.errors import GpuError
from .._base.values import duration


def parse_timeout(value: object) -> int:
    if 1 <= (seconds := duration(value, "gpu_acceptance_timeout")) <= 3600:
        return seconds
    raise GpuError(f"gpu_acceptance_timeout is {value!r}. Give from 1s to 1h.")
