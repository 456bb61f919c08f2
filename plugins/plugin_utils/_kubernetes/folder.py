"""Write the DaemonSets to a folder, for a GitOps tool to apply."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._system.files import ManagedFile, read_file, write_file
from .manifests import MANAGED_BY, MANAGER, PLUGINS, daemon_set
from .report import Report, as_yaml
from .settings import Settings


def write_manifests(
    folder: str, settings: Settings, hosts: list[str], report: Report, *, check: bool, limited: bool
) -> None:
    try:
        for path, before, after in _changes(Path(folder).expanduser(), settings):
            if before and limited:
                report.note(hosts, f"A run with --limit leaves {path} as it is. Run without it.")
                continue
            if not check:
                _write(path, after)
            elif not os.access(next(filter(Path.exists, path.parents)), os.W_OK | os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            report.change(hosts, str(path), before, after)
    except OSError as error:
        raise GpuError(
            f"Cannot write manifests to {folder}: {error.strerror}. "
            "Set gpu_kubernetes_manifest_dir to a folder on the controller that you may write to."
        ) from None


def _changes(folder: Path, settings: Settings) -> list[tuple[Path, str, str]]:
    changes = []
    for vendor, plugin in PLUGINS.items():
        path = folder / f"{plugin.name}.yaml"
        before = read_file(str(path)) or ""
        if before and f"{MANAGED_BY}: {MANAGER}" not in before:
            raise GpuError(f"{path} is someone else's file. Move it, or choose another folder.")
        after = "" if settings.switches[vendor] == "off" else as_yaml(daemon_set(plugin, settings))
        if after != before:
            changes.append((path, before, after))
    return changes


def _write(path: Path, text: str) -> None:
    if text:
        write_file(ManagedFile(str(path), text))
    else:
        path.unlink()
