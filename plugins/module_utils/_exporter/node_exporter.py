"""Find the host's node_exporter, and the folders from which it reads textfiles."""

from __future__ import annotations

import glob
import os
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from .._system import sysfs, systemd
from .._system.files import read_file

DEBIAN_FOLDER = "/var/lib/prometheus/node-exporter"
PUPPET_FOLDER = "/var/lib/prometheus/node.d"

_DEBIAN_PROGRAM = "/usr/bin/prometheus-node-exporter"
_PROCESS_NAMES = ("node_exporter", "node-exporter", "prometheus-node")  # cut to 15 characters
_UNITS = ("prometheus-node-exporter", "node_exporter", "node-exporter")
_FLAG = re.compile(r"--collector\.textfile\.directory[= ](\S*)")


class NodeExporter(NamedTuple):
    # hidden: it runs, but where it reads cannot be seen from here
    state: Literal["running", "hidden", "stopped", "absent"]
    folders: list[str]

    def reads(self, file: str) -> bool:
        """Or would, if it were started."""
        return os.path.realpath(os.path.dirname(file)) in map(os.path.realpath, self.folders)

    def notice(self, file: str) -> str | None:
        """Why the file may not reach Prometheus."""
        http = "or set rocm_exporter_mode: http."
        if self.state == "absent":
            return f"No node_exporter reads {file}. Install one, {http}"
        if self.state == "stopped":
            where = "" if self.reads(file) else " with that folder as its textfile directory"
            return f"node_exporter is not running, so nothing reads {file}. Start it{where}, {http}"
        if self.reads(file):
            return None
        if self.state == "hidden":
            return (
                f"node_exporter runs, but its entry in /proc cannot be read. Check that it reads "
                f"{file}, or run as root."
            )
        if self.folders:
            return (
                f"node_exporter reads {' and '.join(self.folders)}, and not {file}. "
                f"Put rocm_exporter_outfile there, {http}"
            )
        return (
            f"node_exporter runs, but reads no textfiles from this host. Turn its textfile "
            f"collector on with --collector.textfile.directory={os.path.dirname(file)}, {http}"
        )


def find(root: str = "/") -> NodeExporter:
    """Ask those that run. If none is to be seen, go by the settings of Debian's package."""
    running = list(_processes(Path(root, "proc")))
    folders = [
        found
        for process, command in running
        for folder in _folders_in(command)
        for found in _on_host(folder, process)
    ]
    if any(command for _process, command in running):
        is_open = all(command and _is_open(process) for process, command in running)
        return NodeExporter("running" if is_open or folders else "hidden", _expanded(folders))
    # With hidepid, only systemd tells of another account's process.
    runs = bool(running) or systemd.is_active(*_UNITS)
    if not os.path.exists(f"{root}{_DEBIAN_PROGRAM}"):
        return NodeExporter("hidden" if runs else "absent", [])
    settings = read_file(f"{root}/etc/default/prometheus-node-exporter") or ""
    arguments = re.sub(r"(?m)^\s*#.*|^ARGS=|[\"']", "", settings)
    folders = _folders_in(f"{_DEBIAN_PROGRAM} {arguments}")
    return NodeExporter("running" if runs else "stopped", _expanded(folders))


def _expanded(patterns: list[str]) -> list[str]:
    return [
        os.path.normpath(folder)
        for pattern in patterns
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
    if not _is_open(process):
        return [name for name in names if glob.glob(name)][:1]
    seen = f"{process}/root{folder}"
    return [name for name in (*names, DEBIAN_FOLDER, PUPPET_FOLDER) if _same(seen, name)][:1]


def _is_open(process: Path) -> bool:
    """Following the link takes the process's own account, or root with CAP_SYS_PTRACE."""
    return os.path.exists(f"{process}/root")


def _same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False
