"""Pass a verdict on, to the exporter, to Slurm and to Kubernetes."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.errors import GpuError
from .._exporter.health import verdict_file
from .._system.files import write_file
from .._system.slurm import find_node
from . import slurm
from .kubelet import find_kubelet
from .settings import Settings
from .verdict import Verdict

_LONGEST_RUN = 120  # seconds


def act(verdict: Verdict, settings: Settings) -> Iterator[str]:
    """Yields lines for the log. No step keeps another from being tried."""
    for step in (_tell_exporter, _tell_slurm, _tell_kubernetes):
        try:
            yield from filter(None, [step(verdict, settings)])
        except (GpuError, OSError) as error:
            yield str(error)


def _tell_exporter(verdict: Verdict, settings: Settings) -> None:
    findings, warnings = (
        [(fault.kind, fault.address) for fault in faults]
        for faults in (verdict.findings, verdict.warnings)
    )
    seconds = 2 * settings.interval + _LONGEST_RUN
    write_file(verdict_file(verdict.word, seconds, findings, warnings))


def _tell_slurm(verdict: Verdict, settings: Settings) -> str | None:
    node = find_node() if settings.slurm else None
    return slurm.follow(node, verdict, settings.max_drained) if node else None


def _tell_kubernetes(verdict: Verdict, settings: Settings) -> str | None:
    if not (kubelet := settings.kubernetes and find_kubelet()):
        return None
    from .kubernetes import Node, follow  # Imported late, to spare every other host TLS.

    return follow(Node(kubelet), verdict)
