"""How a role asks for a reboot. Its note is in /run, so it asks for one reboot and no more."""

from __future__ import annotations

from collections.abc import Sequence
from glob import glob

from .._base.plan import Finding
from .files import read_file

NOTE = "/run/gpufleet-{}.reboot"  # by role, with a line for each cause


def noted(role: str = "*") -> list[str]:
    paths = sorted(glob(NOTE.format(role)))
    return [line for path in paths for line in (read_file(path) or "").splitlines()]


def finding(causes: Sequence[str]) -> Finding:
    remedy = "Run gpufleet.node.maintain with gpu_maintenance_reboot."
    return Finding("reboot", "drift", f"A reboot is due, for {', '.join(causes)}. {remedy}")
