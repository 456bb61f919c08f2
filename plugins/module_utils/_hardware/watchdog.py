"""Give up on a read that hangs, as those of a wedged GPU do."""

from __future__ import annotations

import gc
import mmap
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from .._base.errors import GpuError

_Answer = TypeVar("_Answer")

PATIENCE = 5.0  # seconds without progress
_LONGEST_PATH = 4096


class HungReadError(GpuError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"Reading {path} hangs, so that GPU or its driver is stuck. "
            "See dmesg, then reset the GPU or reboot the host."
        )
        self.path = path


def watched(read: Callable[[], _Answer]) -> _Answer:
    """Read in a child. A stuck thread outlives SIGKILL, and would keep this process from ending."""
    receiver, sender = os.pipe()
    with mmap.mmap(-1, _LONGEST_PATH) as last_opened, open(receiver, "rb") as pipe:
        child = os.fork()
        if not child:
            _answer(read, sender, last_opened)
        os.close(sender)
        seen, deadline = b"", 0.0
        while not select.select([pipe], [], [], PATIENCE / 10)[0]:
            if seen != last_opened[:]:
                seen, deadline = last_opened[:], time.monotonic() + PATIENCE
            elif time.monotonic() > deadline:
                os.kill(child, signal.SIGKILL)
                raise HungReadError(os.fsdecode(seen.partition(b"\0")[0]))
        outcome: _Answer | Exception = pickle.load(pipe)
    os.waitpid(child, 0)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _answer(read: Callable[[], object], sender: int, last_opened: mmap.mmap) -> NoReturn:
    def note_path(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir") and isinstance(arguments[0], str):
            path = arguments[0].encode(errors="surrogateescape")[: _LONGEST_PATH - 1] + b"\0"
            last_opened[: len(path)] = path

    try:
        # SSH and Ansible wait for everyone who holds their pipes.
        os.closerange(0, sender)
        os.closerange(sender + 1, 1024)
        gc.disable()  # A collection would have the kernel copy the parent's memory.
        sys.addaudithook(note_path)
        try:
            outcome = read()
        except Exception as error:
            outcome = error
        with open(sender, "wb") as pipe:
            pickle.dump(outcome, pipe)
    finally:
        os._exit(0)
