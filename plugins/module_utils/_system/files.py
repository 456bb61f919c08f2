"""Read, compare and write the files that the collection manages."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from .._base.errors import GpuError


class ManagedFile(NamedTuple):
    path: str
    content: str
    mode: str = "0644"


def read_file(path: str) -> str | None:
    try:
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def has_drifted(file: ManagedFile) -> bool:
    """Whether the content, the mode or the owner (always root:root) is not as it should be."""
    if read_file(file.path) != file.content:
        return True
    status = os.stat(file.path)
    return (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) != (int(file.mode, 8), 0, 0)


def write_file(file: ManagedFile) -> None:
    """Write it with the folders that it needs, and with the labels that SELinux's policy gives."""
    topmost = make_folder(os.path.dirname(file.path)) or file.path
    owner = (os.geteuid(), os.getegid())  # /usr/local can hand down the group staff.
    replace_file(file.path, file.content.encode(), int(file.mode, 8), owner)
    if os.path.exists("/sys/fs/selinux/enforce"):
        from .commands import attempt  # Imported late: the exporter shares this file.

        attempt("restorecon", "-R", topmost)


def make_folder(path: str) -> str | None:
    """Open to all readers whatever the umask. Returns the topmost folder that was missing."""
    if not path or os.path.isdir(path):
        return None
    topmost = make_folder(os.path.dirname(path)) or path
    os.mkdir(path)
    os.chmod(path, 0o755)
    return topmost


def replace_file(
    path: str, content: bytes, mode: int, owner: tuple[int, int] | None = None
) -> None:
    """Readers see the old file or the new one, never a part, and never more than `mode` allows."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{os.getpid()}~")  # apt, udev and systemd pass over it
    try:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(content)
            stream.flush()
            if owner:
                os.fchown(stream.fileno(), *owner)
            os.fchmod(stream.fileno(), mode)
            os.fsync(stream.fileno())
        os.replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(draft)
        raise GpuError(
            f"Cannot write {path}: {error.strerror}. Any earlier file is kept. "
            "Check that its folder exists, is writable and has space."
        ) from error
