"""Run programs as an ordinary user, within a time limit that a stuck GPU cannot stretch."""

from __future__ import annotations

import grp
import os
import pwd
import re
import signal
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from .._base import wait
from .._base.errors import GpuError, full_disk
from .._base.values import is_unset

_DEFAULT = "nobody"
_LONGEST_QUOTE = 600


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    groups: list[int]
    title: str

    def run(
        self, title: str, argv: list[str], *, prefix: str, timeout: int, watch: Callable[[], None]
    ) -> str:
        """Its output, or an error that says how `title` ended. An error of `watch` ends it."""
        folder = TemporaryDirectory(dir="/tmp")  # Root's own TMPDIR may be closed to others.
        with folder as home, TemporaryFile() as stdout, TemporaryFile() as stderr:
            os.chown(home, self.uid, self.gid)  # The compiler keeps its files there.
            path = f"{prefix}/bin:/usr/bin:/bin:/usr/sbin:/sbin"
            try:
                # Files, and no wait after the kill: a process that is stuck in the driver lives on.
                process = subprocess.Popen(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    cwd="/",
                    env={"HOME": home, "TMPDIR": home, "USER": self.name, "PATH": path},
                    user=self.uid,
                    group=self.gid,
                    extra_groups=self.groups,
                    start_new_session=True,
                )
            except OSError as error:
                raise GpuError(f"{self.name} cannot start {argv[0]}: {error.strerror}.") from None
            status = _status(title, process, timeout, watch)
            if not status:
                return _text(stdout)
            ending = f"was killed ({signal.strsignal(-status)})" if status < 0 else "failed"
            said = " ".join(f"{_text(stdout)} {_text(stderr)}".split())[-_LONGEST_QUOTE:]
            raise full_disk(said, home) or GpuError(
                f"{title} {ending}: {said or 'it printed nothing.'}"
            )


def _status(
    title: str, process: subprocess.Popen[bytes], timeout: int, watch: Callable[[], None]
) -> int:
    try:
        for _attempt in wait.attempts(timeout, pause=0.02):
            if (status := process.poll()) is not None:
                return status
            watch()
        raise GpuError(
            f"{title} did not end within {timeout} seconds. "
            "See dmesg, or raise gpu_acceptance_timeout."
        )
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise


def find_user(value: object, nodes: Iterable[str]) -> User:
    """A named user has their own groups. Without one, it is anyone who is in the nodes' groups."""
    name = _DEFAULT if is_unset(value) else str(value).strip()
    try:
        account = pwd.getpwnam(name)
    except (KeyError, ValueError):
        account = None
    if account is None or account.pw_uid == 0:
        why = "is root, who can open any device" if account else "has no account here"
        raise GpuError(f"{name!r} {why}. Set gpu_acceptance_user to an ordinary user.")
    groups, title = os.getgrouplist(name, account.pw_gid), name
    if is_unset(value):
        owners = {os.stat(node).st_gid for node in nodes if os.path.exists(node)} - {0}
        groups += owners
        if names := [group.gr_name for group in grp.getgrall() if group.gr_gid in owners]:
            title = f"{name} in the group {' and '.join(names)}"
    return User(name, account.pw_uid, account.pw_gid, groups, title)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return re.sub(r"\x1b\[[0-9;]*m", "", file.read().decode(errors="replace"))  # without colours
