"""Keep the daemons that hold the GPUs stopped while a node is drained, through a reboot too."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from glob import glob

from .._system import systemd
from .._system.deployment import Deployment
from .._system.files import ManagedFile

_DROP_IN = systemd.UNITS + "/{unit}.d/gpufleet-maintenance.conf"
_HEADER = """\
# Managed by Ansible: gpufleet.node.gpu_maintenance. site.yml removes it as the node returns.
[Unit]
"""
_CONDITION = "ConditionPathExists=!{path}\n"


def paused() -> list[str]:
    folders = map(os.path.dirname, glob(_DROP_IN.format(unit="*")))
    return sorted(os.path.basename(folder).removesuffix(".d") for folder in folders)


def running(units: Iterable[str]) -> list[str]:
    return [unit for unit in units if systemd.show(unit, "ActiveState") in ("active", "activating")]


def pause(units: Sequence[str]) -> None:
    paths = [_DROP_IN.format(unit=unit) for unit in {*units, *paused()}]
    files = [ManagedFile(path, _HEADER + _CONDITION.format(path=path)) for path in paths]
    Deployment(files=files).apply()
    systemd.tell("stop", *units)


def unpause() -> None:
    """The drop-ins go last, so that a run that ends half way forgets no service."""
    units = paused()
    paths = [_DROP_IN.format(unit=unit) for unit in units]
    Deployment(files=[ManagedFile(path, _HEADER) for path in paths]).apply()
    if installed := list(filter(systemd.is_loaded, units)):  # The change may have removed one.
        systemd.tell("start", *installed)
    Deployment(obsolete=paths).apply()
