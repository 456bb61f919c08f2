"""A repair's part in the memory: old faults are excused while it proves the GPUs, and then end."""

from __future__ import annotations

import time
from collections.abc import Collection

from .._base.errors import GpuError
from . import store
from .check import has_memory, recalled
from .judgement import advance, conclude
from .memory import Kept, Memory
from .sight import look
from .verdict import Verdict, is_ignored


def begin(sysroot: str, ignore: Collection[str]) -> None:
    if has_memory(sysroot):
        sight = look(sysroot, ignore)
        with store.writing():
            memory = store.load()
            advance(memory, sight, sysroot)
            memory.faults = [kept._replace(is_on_trial=True) for kept in memory.faults]
            memory.events = {}
            memory.note("A repair begins.")
            store.save(memory)


def check(sysroot: str, expected_gpus: int, ignore: Collection[str]) -> Verdict:
    """By what the host shows now, and by what its kernel has logged since the repair began."""
    sight = look(sysroot, ignore)
    memory = recalled(sysroot, sight)
    return conclude(memory, sight, sysroot, expected_gpus, ignore, _is_excused)


def acquit(sysroot: str, expected_gpus: int, ignore: Collection[str]) -> None:
    """It looks once more, under the lock, so that it clears no fault that it has not judged."""
    if not has_memory(sysroot):
        require_health(check(sysroot, expected_gpus, ignore))
        return
    sight = look(sysroot, ignore)
    with store.writing():
        memory = store.load()
        require_health(conclude(memory, sight, sysroot, expected_gpus, ignore, _is_excused))
        ignored = [kept for kept in memory.faults if is_ignored(kept.problem, ignore)]
        memory.faults = [kept for kept in memory.faults if kept not in ignored]
        blamed = filter(None, (memory.blamed(kept.problem) for kept in memory.faults))
        memory.repaired |= dict.fromkeys(blamed, int(time.time()))
        memory.faults = ignored
        memory.note("A repair has proven the GPUs.")
        store.save(memory)


def require_health(verdict: Verdict) -> None:
    if causes := verdict.causes:
        raise GpuError(f"The repair has not helped. {' '.join(causes)}")


def _is_excused(kept: Kept, memory: Memory) -> bool:
    return kept.is_on_trial or kept.boot != memory.position.boot
