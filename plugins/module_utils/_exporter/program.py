"""Where the exporter lies on a host, and what it is made of."""

from __future__ import annotations

from .._system.program import Program
from . import cli

EXPORTER = Program(
    path=f"/usr/local/bin/{cli.PROGRAM}",
    library=f"/usr/local/lib/{cli.PROGRAM}",
    role="rocm_exporter",
    entry="_exporter.cli",
)
