"""Check a host. Every caller gets the same verdict, and only `remember` and `clear` write."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

from .._base.errors import GpuError
from .._hardware.count import Device
from . import kernel_log, kmsg, settings, store
from .judgement import conclude
from .memory import Memory
from .sight import Sight, look
from .verdict import Verdict


def check(
    sysroot: str,
    expected_gpus: int = 0,
    ignore: Collection[str] = (),
    devices: Sequence[Device] | None = None,
) -> Verdict:
    """`devices` are those of ansible_facts.gpu, where they have just been detected."""
    sight = look(sysroot, ignore, devices)
    return conclude(recalled(sysroot, sight), sight, sysroot, expected_gpus, ignore)


def remember(sysroot: str, expected_gpus: int, ignore: Collection[str]) -> Verdict:
    if not has_memory(sysroot):
        return check(sysroot, expected_gpus, ignore)
    sight = look(sysroot, ignore)
    try:
        with store.writing():
            memory = store.load()
            verdict = conclude(memory, sight, sysroot, expected_gpus, ignore)
            store.save(memory)
        return verdict
    except store.DamagedError:
        pass
    except GpuError as error:
        store.tell_readers(error)
        sight.errors.append(str(error))
    verdict = conclude(recalled(sysroot, sight), sight, sysroot, expected_gpus, ignore)
    return verdict._replace(errors=list(dict.fromkeys(verdict.errors)))


def clear(sysroot: str) -> None:
    """The next check takes the baseline, and reads the kernel's log on from here."""
    if not has_memory(sysroot):
        raise GpuError(
            f"Nothing is remembered of the GPUs under {sysroot}. That takes gpu_health_enabled."
        )
    with store.writing():
        try:
            history = store.load().history
        except store.DamagedError:
            history = []
            store.set_aside()
        memory = Memory(position=kernel_log.start_of_boot(sysroot), history=history)
        with suppress(FileNotFoundError, PermissionError):  # The check cannot read it either.
            for _message in kmsg.read_on(sysroot, memory.position):
                pass
        memory.note("The faults and the baseline were cleared by hand.")
        store.save(memory)


def has_memory(sysroot: str) -> bool:
    """Whether the installed check watches this sysroot, and not another."""
    try:
        own = settings.load().sysroot
    except GpuError:  # The faults still count.
        return True
    return os.path.exists(settings.PATH) and os.path.abspath(sysroot) == own


def recalled(sysroot: str, sight: Sight) -> Memory:
    """Trouble with the memory becomes an error of `sight`."""
    try:
        if has_memory(sysroot):
            memory = store.load()
            sight.errors += filter(None, [store.why_unsaved()])
            return memory
    except (GpuError, OSError) as error:
        sight.errors.append(str(error))
    return Memory()
