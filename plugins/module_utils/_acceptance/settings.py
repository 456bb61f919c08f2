"""The role's variables, checked."""

from __future__ import annotations

from .._base.values import duration


def parse_timeout(value: object) -> int:
    return duration(value, "gpu_acceptance_timeout", 1, 3600)
