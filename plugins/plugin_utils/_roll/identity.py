"""Which run this is, and whether the one that holds a node still runs."""

from __future__ import annotations

import getpass
import multiprocessing
import os
import socket
from contextlib import suppress
from pathlib import Path

from ansible import constants

from ...module_utils._maintenance.record import Holder


def this_run() -> Holder:
    """Each task runs in a child of ansible-playbook, and all share its temporary folder."""
    run = os.path.basename(constants.DEFAULT_LOCAL_TMP).removeprefix("ansible-local-")
    user = str(os.getuid())
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    return Holder(run, socket.gethostname(), user, _process(_playbook_pid()))


def is_alive(holder: Holder, lease_left: int) -> bool:
    """Its process is asked where that can be seen. Anywhere else, only time tells."""
    place, _blank, rest = holder.process.partition(" ")
    if place and place == _place():
        return _process(int(rest.split()[0])) == holder.process
    return lease_left > 0


def is_this_run_alive() -> bool:
    pid = _playbook_pid()
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return not _place() or bool(_process(pid))  # One that nobody has reaped still has its ID.


def _playbook_pid() -> int:
    return (multiprocessing.parent_process() or multiprocessing.current_process()).pid or 0


def _place() -> str:
    """Where a process ID means one process: a boot of Linux, a namespace, and whoever looks."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}/{os.getuid()}"
    except OSError:
        return ""


def _process(pid: int) -> str:
    """With its start time, as IDs are used again. Empty for one that has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ""
    return "" if state == b"Z" else f"{_place()} {pid} {int(fields[18])}"
