"""Find the folders from which the host's node_exporter reads textfiles."""

from __future__ import annotations

import glob
import os
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._files import read_file
from .._hardware import sysfs

DEBIAN_FOLDER = "/var/lib/prometheus/node-exporter"
PUPPET_FOLDER = "/var/lib/prometheus/node.d"

_DEBIAN_PROGRAM = "/usr/bin/prometheus-node-exporter"
_PROCESS_NAMES = ("node_exporter", "node-exporter", "prometheus-node")  # cut to 15 characters
_FLAG = re.compile(r"--collector\.textfile\.directory[= ](\S*)")


def textfile_folders(root: str = "/") -> list[str]:
    """Ask those that run. If none does, go by the settings of Debian's package."""
    running = list(_processes(Path(root, "proc")))
    folders = [
        found
        for process, command in running
        for folder in _folders_in(command)
        for found in _on_host(folder, process)
    ]
    if not running and os.path.exists(f"{root}{_DEBIAN_PROGRAM}"):
        settings = read_file(f"{root}/etc/default/prometheus-node-exporter") or ""
        arguments = re.sub(r"(?m)^\s*#.*|^ARGS=|[\"']", "", settings)
        folders = _folders_in(f"{_DEBIAN_PROGRAM} {arguments}")
    return [
        os.path.normpath(folder)
        for pattern in folders
        for folder in (sorted(glob.glob(pattern)) if glob.has_magic(pattern) else [pattern])
    ]


def _processes(proc: Path) -> Iterator[tuple[Path, str]]:
    for pid in sorted(filter(str.isdigit, sysfs.list_names(str(proc))), key=int):
        if sysfs.read_text(f"{proc}/{pid}/comm") in _PROCESS_NAMES:
            with suppress(OSError):
                # Anyone can give a process that name, and must not choose where root writes.
                if not _is_person((proc / pid).stat().st_uid):
                    command = sysfs.read_text(f"{proc}/{pid}/cmdline") or ""
                    yield proc / pid, command.replace("\0", " ")


def _is_person(uid: int) -> bool:
    try:
        return uid >= 1000 and not pwd.getpwuid(uid).pw_shell.endswith(("nologin", "false"))
    except KeyError:
        return False  # a container's own account


def _folders_in(command: str) -> list[str]:
    words = command.split()
    by_default = "--collector.disable-defaults" not in words
    if "--no-collector.textfile" in words or not (by_default or "--collector.textfile" in words):
        return []
    default = [DEBIAN_FOLDER] if _DEBIAN_PROGRAM in words[:1] else []
    return [folder for folder in _FLAG.findall(command) or default if os.path.isabs(folder)]


def _on_host(folder: str, process: Path) -> list[str]:
    """In a container the folder has another name, such as /host/var/lib/prometheus/node.d."""
    if _same(f"{process}/root", "/"):
        return [folder]
    parts = Path(folder).parts
    names = [str(Path("/", *parts[skip:])) for skip in range(1, len(parts))]
    seen = f"{process}/root{folder}"
    return [name for name in (*names, DEBIAN_FOLDER, PUPPET_FOLDER) if _same(seen, name)][:1]


def _same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
