"""Keep the daemons that hold the GPUs stopped while a node is drained, through a reboot too."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from glob import glob

from .._system.commands import attempt, run
from .._system.files import UNITS, ManagedFile, remove_with_folder, write_file

_DROP_IN = UNITS + "/{unit}.d/gpufleet-maintenance.conf"
_HEADER = """\
# Managed by Ansible: gpufleet.node.gpu_maintenance. site.yml removes it as the node returns.
[Unit]
"""
_CONDITION = "ConditionPathExists=!{path}\n"


def paused() -> list[str]:
    folders = map(os.path.dirname, glob(_DROP_IN.format(unit="*")))
    return sorted(os.path.basename(folder).removesuffix(".d") for folder in folders)


def running(units: Iterable[str]) -> list[str]:
    return [unit for unit in units if _property(unit, "ActiveState") in ("active", "activating")]


def pause(units: Sequence[str]) -> None:
    for path in (_DROP_IN.format(unit=unit) for unit in {*units, *paused()}):
        write_file(ManagedFile(path, _HEADER + _CONDITION.format(path=path)))
    run("systemctl", "daemon-reload")
    run("systemctl", "stop", "--", *units)


def unpause() -> None:
    """The drop-ins go last, so that a run that ends half way forgets no service."""
    units = paused()
    paths = [_DROP_IN.format(unit=unit) for unit in units]
    if not units:
        return
    for path in paths:
        write_file(ManagedFile(path, _HEADER))
    run("systemctl", "daemon-reload")
    # The change may have removed one.
    if installed := [unit for unit in units if _property(unit, "LoadState") == "loaded"]:
        run("systemctl", "start", "--", *installed)
    for path in paths:
        remove_with_folder(path)
    run("systemctl", "daemon-reload")


def _property(unit: str, name: str) -> str:
    return attempt("systemctl", "show", "--value", f"--property={name}", "--", unit).stdout.strip()
