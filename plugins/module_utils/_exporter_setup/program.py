"""Where the exporter lies on a host, and what it is made of."""

from __future__ import annotations

from .._core.program import Program
from .._exporter import cli

EXPORTER = Program(
    path=f"/usr/local/bin/{cli.PROGRAM}",
    library=f"/usr/local/lib/{cli.PROGRAM}",
    role="rocm_exporter",
    entry="_exporter.cli",
    modules={
        "_core": "active_rocm commands errors files",
        "_exporter": (
            "address card cli collector gpu_metrics health link metrics numbering readers sensors "
            "server"
        ),
        "_hardware": "classify count kfd models names pci scan sysfs",
    },
)
