"""The role's variables, checked."""

from __future__ import annotations

from .._base.values import duration, is_off, is_unset

_WEEK = 7 * 86400


def parse_timeout(value: object) -> int:
    return duration(value, "gpu_acceptance_timeout", 1, 3600)


def parse_burn_in(value: object) -> int:
    """0 for none."""
    if is_unset(value) or is_off(value):
        return 0
    return duration(value, "gpu_acceptance_burn_in", 1, _WEEK)
