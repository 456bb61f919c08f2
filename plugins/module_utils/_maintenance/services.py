"""Keep the daemons that hold the GPUs stopped while a node is drained, through a reboot too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from glob import glob

from .._core.commands import attempt, run
from .._core.files import UNITS, ManagedFile, write_file

_DROP_IN = UNITS + "/{unit}.d/gpufleet-maintenance.conf"
_CONTENT = """\
# Managed by Ansible: gpufleet.node.gpu_maintenance. site.yml removes it as the node returns.
[Unit]
ConditionPathExists=!{path}
"""


def paused() -> list[str]:
    folders = map(os.path.dirname, glob(_DROP_IN.format(unit="*")))
    return sorted(os.path.basename(folder).removesuffix(".d") for folder in folders)


def pause(units: Sequence[str], *, check: bool) -> list[str]:
    """Those that were running."""
    running = [u for u in units if _property(u, "ActiveState") in ("active", "activating")]
    if running and not check:
        for path in (_DROP_IN.format(unit=unit) for unit in running):
            write_file(ManagedFile(path, _CONTENT.format(path=path)))
        run("systemctl", "daemon-reload")
        run("systemctl", "stop", "--", *running)
    return running


def unpause(*, check: bool) -> list[str]:
    units = paused()
    if units and not check:
        for path in (_DROP_IN.format(unit=unit) for unit in units):
            os.unlink(path)
            with suppress(OSError):  # Another drop-in lies there.
                os.rmdir(os.path.dirname(path))
        run("systemctl", "daemon-reload")
        # The change may have removed one.
        if installed := [unit for unit in units if _property(unit, "LoadState") == "loaded"]:
            run("systemctl", "start", "--", *installed)
    return units


def _property(unit: str, name: str) -> str:
    return attempt("systemctl", "show", "--value", f"--property={name}", "--", unit).stdout.strip()
