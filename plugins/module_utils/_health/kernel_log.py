"""Judge the kernel's messages by the table, into the memory."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterable

from .._system import sysfs
from .kmsg import Message
from .memory import DAY, HOST, Kept, Memory, Position
from .messages import RESET, STARTED, Class, Row, classify
from .verdict import Problem

# For so long after a program has hung a GPU, the GPUs' resets are the program's doing.
_EXCUSED_MICROSECONDS = 120 * 10**6
_LONGEST_QUOTE = 160


def start_of_boot(sysroot: str) -> Position:
    boot = sysfs.read_line(os.path.join(sysroot, "proc/sys/kernel/random/boot_id")) or ""
    return Position(boot, booted=int(time.time()) - uptime(sysroot))


def uptime(sysroot: str) -> int:
    text = sysfs.read_line(os.path.join(sysroot, "proc/uptime")) or ""
    return sysfs.parse_int(text.partition(".")[0]) or 0


def judge(messages: Iterable[Message], memory: Memory, bystanders: Collection[str]) -> None:
    """`bystanders` are the addresses of GPUs that do not count."""
    position, now = memory.position, int(time.time())
    for microseconds, text in messages:
        if not (found := classify(text)) or found[1] in bystanders:
            continue
        row, address, said = found
        if row.cause == RESET:
            position.reset_seen = now
        if row.of is Class.PROGRAM:
            position.excused_until = microseconds + _EXCUSED_MICROSECONDS
        elif row.of is Class.DRIVER:
            position.driver_seen = now
            if row.cause == STARTED:
                forget_failed_starts(memory, address)
        elif not (row.is_excusable and microseconds <= position.excused_until):
            when = position.booted + microseconds // 10**6
            for device in _concerned(memory, address, is_amdgpus=text.startswith(("amdgpu", "["))):
                if row.of is Class.HARDWARE or _recurs(memory, row, device, when, now):
                    problem = _problem(row, device, said)
                    memory.keep(Kept(problem, min(when, now), position.boot, row.ends_with_driver))


def forget_failed_starts(memory: Memory, address: str | None = None) -> None:
    memory.faults = [
        kept
        for kept in memory.faults
        if not (kept.ends_with_driver and address in (None, kept.problem.address))
    ]


def _concerned(memory: Memory, address: str | None, *, is_amdgpus: bool) -> list[str | None]:
    """A bridge's trouble is that of the GPUs below it. Other devices are none of our business."""
    if is_amdgpus or any(port.address == address for port in memory.ports.values()):
        return [address]
    return [own for own, gpu in memory.gpus.items() if address in (own, *gpu.bridges)]


def _recurs(memory: Memory, row: Row, device: str | None, when: int, now: int) -> bool:
    return memory.count(device or HOST, row.cause, when, row.limit) and now - when <= DAY


def _problem(row: Row, address: str | None, said: str) -> Problem:
    is_counted = row.of is Class.COUNTED
    often = f", {row.limit} times within a day" * is_counted
    text = f'has had the kernel log "{said[:_LONGEST_QUOTE]}"{often}'
    return Problem("kernel_log", address, text, row.cause, is_counted, row.is_shared or not address)
