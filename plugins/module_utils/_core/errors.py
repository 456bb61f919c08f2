"""The collection's one exception family."""

from __future__ import annotations


class GpuError(Exception):
    """Something that the operator can put right. The message names the cause and the remedy."""
