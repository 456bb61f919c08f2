"""Write to where gpu_report_json leads, and leave that the kind of thing that it was."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryFile

from ansible.utils.display import Display

from ...module_utils._base.errors import GpuError
from ...module_utils._system.files import replace_file

Writer = Callable[[str], None]


def writer(path: str) -> Writer:
    """Refuses a path that is known not to work. Nothing is written until the result is called."""
    try:
        return _choose(path)
    except OSError as error:
        raise GpuError(
            f"gpu_report_json leads to {path}: {error.strerror}. "
            "Name a file that you may write, in a folder that exists."
        ) from error


def _choose(path: str) -> Writer:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        status = None
    descriptor = _descriptor(path)
    if descriptor in (1, 2):  # From ansible-core 2.19, a worker's own lead to /dev/null.
        return partial(Display().display, stderr=descriptor == 2)
    if descriptor is not None:
        if not os.get_inheritable(descriptor):  # Ansible has opened it, not the user's shell.
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        return partial(_write_into, path, partial(os.dup, descriptor))
    target = os.path.realpath(path)
    if not status or _can_replace(target, status):
        TemporaryFile(dir=os.path.dirname(target)).close()
        mode = stat.S_IMODE(status.st_mode) if status else 0o644
        owner = (status.st_uid, status.st_gid) if status else None
        return lambda text: replace_file(target, text.encode(), mode, owner)
    if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFCHR, stat.S_IFIFO):
        raise OSError(errno.EINVAL, "Not a file, a pipe or a character device")
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # Without O_NONBLOCK, a pipe that nobody reads would hang the run.
    flags = os.O_WRONLY | os.O_TRUNC | os.O_NOCTTY | os.O_NONBLOCK
    return partial(_write_into, path, partial(os.open, path, flags))


def _descriptor(path: str) -> int | None:
    """Its number, where the path leads to one of this process's, as /dev/stdout does."""
    folder, name = os.path.split(path)
    if re.fullmatch("[0-9]+", name) and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(name)
    return _descriptor(os.path.join(folder, os.readlink(path))) if os.path.islink(path) else None


def _can_replace(path: str, status: os.stat_result) -> bool:
    """Whether a new file can take its place, and have the same owner."""
    is_own = status.st_uid == os.geteuid() and status.st_gid in (os.getegid(), *os.getgroups())
    return (
        stat.S_ISREG(status.st_mode)
        and (is_own or os.geteuid() == 0)
        and os.access(os.path.dirname(path), os.W_OK)
    )


def _write_into(path: str, opener: Callable[[], int], text: str) -> None:
    try:
        with open(opener(), "w", encoding="utf-8") as stream:
            os.set_blocking(stream.fileno(), True)
            stream.write(text)
    except OSError as error:
        is_unread = error.errno in (errno.ENXIO, errno.EPIPE)
        remedy = "Start its reader first." if is_unread else "Check gpu_report_json."
        raise GpuError(f"Cannot write {path}: {error.strerror}. {remedy}") from error
