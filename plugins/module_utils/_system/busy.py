"""Who is computing on the GPUs: every ROCm process holds /dev/kfd open."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from . import sysfs


class Holder(NamedTuple):
    pid: int
    command: str
    service: str | None  # the systemd system service that it runs in

    def __str__(self) -> str:
        return f"{self.command} (pid {self.pid})"


def kfd_holders() -> list[Holder]:
    pids = sorted(map(int, filter(str.isdigit, sysfs.list_names("/proc"))))
    return [
        Holder(pid, sysfs.read_line(f"/proc/{pid}/comm") or "a process", _service(pid))
        for pid in pids
        if any(_is_kfd(f"/proc/{pid}/fd/{fd}") for fd in sysfs.list_names(f"/proc/{pid}/fd"))
    ]


def in_use(holders: Iterable[Holder]) -> str:
    return f"/dev/kfd is in use by {', '.join(map(str, holders))}."


def _is_kfd(link: str) -> bool:
    try:
        return sysfs.link_name(link) == "kfd" and os.path.realpath(link) == "/dev/kfd"
    except (FileNotFoundError, ProcessLookupError):  # It was closed, or its process has ended.
        return False


def _service(pid: int) -> str | None:
    groups = sysfs.read_text(f"/proc/{pid}/cgroup") or ""
    match = re.search(r"/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+\.service)", groups)
    return match[1] if match else None
