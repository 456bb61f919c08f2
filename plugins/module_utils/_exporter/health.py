"""The file through which gpu-health's timer hands its verdict to the exporter.

The first line has the verdict and the time until which it holds. Each other is a finding,
or a warning if it starts with a question mark.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from .._system.files import ManagedFile, read_file
from . import metrics
from .card import parse_number

FILE = "/run/gpu-health/verdict"

_VERDICTS = ("healthy", "unhealthy", "unknown")
_Found = Iterable[tuple[str, "str | None"]]  # kinds and addresses


def verdict_file(
    verdict: str, seconds: int, findings: _Found, warnings: _Found = ()
) -> ManagedFile:
    lines = [f"{verdict} {int(time.time()) + seconds}"]
    lines += [f"{kind} {address or ''}" for kind, address in findings]
    lines += [f"?{kind} {address or ''}" for kind, address in warnings]
    return ManagedFile(FILE, "\n".join(lines) + "\n")


def read_verdict(sysroot: str) -> list[metrics.Sample]:
    """No samples where gpu-health is not installed."""
    paths = [path for path in (f"{sysroot}{FILE}", FILE) if os.path.exists(path)]
    if not paths:
        return []
    try:
        text = read_file(paths[0]) or ""
    except OSError:
        text = ""
    (verdict, expiry), *findings = (line.partition(" ")[::2] for line in text.splitlines() or [""])
    if (
        verdict not in _VERDICTS
        or not expiry.isascii()
        or time.time() > (parse_number(expiry) or 0)
    ):
        verdict, findings = "unknown", []
    samples: list[metrics.Sample] = [(metrics.HEALTH, (v,), v == verdict) for v in _VERDICTS]
    for kind, address in dict.fromkeys(findings):
        metric = metrics.HEALTH_WARNING if kind.startswith("?") else metrics.HEALTH_FINDING
        samples.append((metric, (kind.removeprefix("?"), address), 1))
    return samples
