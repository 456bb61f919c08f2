"""Pass a verdict on, to the exporter and to Slurm."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.errors import GpuError
from .._exporter.health import verdict_file
from .._system.files import write_file
from .._system.slurm import find_node
from .settings import Settings
from .slurm import follow
from .verdict import Verdict

_LONGEST_RUN = 120  # seconds


def act(verdict: Verdict, settings: Settings) -> Iterator[str]:
    """Yields lines for the log. Neither step keeps the other from being tried."""
    findings = [(fault.kind, fault.address) for fault in verdict.findings]
    try:
        write_file(verdict_file(verdict.word, 2 * settings.interval + _LONGEST_RUN, findings))
    except (GpuError, OSError) as error:
        yield str(error)
    try:
        if settings.slurm and (node := find_node()) and (done := follow(node, verdict)):
            yield done
    except (GpuError, OSError) as error:
        yield str(error)
