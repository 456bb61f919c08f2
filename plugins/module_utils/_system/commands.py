"""Run the host's own tools: no shell, no prompts, no translations."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .._base.errors import GpuError, full_disk

TIMED_OUT = 124
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_DYING_SECONDS = 2
# After any install, needrestart would restart the host's services, on Ubuntu without asking.
_QUIET = {"LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}


class Result(NamedTuple):
    rc: int
    stdout: str
    stderr: str

    @property
    def tail(self) -> str:
        """The end of what the tool said, for an error message."""
        return "\n".join((self.stdout + self.stderr).strip().splitlines()[-25:])


def _path() -> str:
    return os.pathsep.join(filter(None, (os.environ.get("PATH"), _SYSTEM_PATH)))


def has(program: str) -> bool:
    return shutil.which(program, path=_path()) is not None


def attempt(
    *argv: str, timeout: float | None = None, env: Mapping[str, str] | None = None
) -> Result:
    if not has(argv[0]):
        return Result(127, "", f"{argv[0]} is not installed")
    process = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **_QUIET, "PATH": _path(), **(env or {})},
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # apt's downloaders are its children
        with suppress(subprocess.TimeoutExpired):  # A process that is stuck in the driver lives on.
            process.communicate(timeout=_DYING_SECONDS)
        return Result(TIMED_OUT, "", f"{argv[0]} timed out after {timeout:.0f} seconds")
    return Result(process.returncode, stdout, stderr)


def run(*argv: str, env: Mapping[str, str] | None = None) -> str:
    result = attempt(*argv, env=env)
    if result.rc:
        raise full_disk(result.tail) or GpuError(
            f"{argv[0]} failed. Put right what it names, then run again.\n{result.tail}"
        )
    return result.stdout
