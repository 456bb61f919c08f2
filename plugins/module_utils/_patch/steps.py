"""The steps of the playbook maintain on an empty node, on either side of its reboot."""

from __future__ import annotations

import os
from typing import Any

from .._base.errors import GpuError, RefusedError
from .._base.plan import Impact
from .._maintenance import guard, store
from .._system import installer, sysfs
from . import apt, grub, kernels, ledger, outlook
from .planner import REBOOT, Wish, manager, reboot_causes

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


def download() -> None:
    try:
        manager().download()
    except GpuError as error:
        raise RefusedError(f"The patches could not be downloaded. {error}") from None


def begin(wish: Wish) -> None:
    with guard.changing():
        guard.refuse_if_busy(Impact.REBOOT)
        if wish.tasks and guard.RUN in os.environ:
            store.begin_tasks(os.environ[guard.RUN], wish.tasks)


def change(wish: Wish) -> dict[str, Any]:
    """After the user's tasks. It says whether to reboot, and what must be true afterwards."""
    with guard.changing():
        store.end_tasks()
        guard.refuse_if_busy(Impact.REBOOT)
        if wish.patch or wish.reboot != "false":
            _prepare_kernel(patches=wish.patch)
        if installer.package_manager() == "apt":  # also after an earlier run, or the tasks
            apt.require_whole()
        seen = outlook.look()
        reboots = wish.reboot == "always" or (wish.reboot == "true" and bool(reboot_causes(seen)))
        expected = {"boot": sysfs.read_line(_BOOT_ID), "kernel": seen.next and seen.wanted}
        return {"reboots": reboots, "expected": expected if reboots else None}


def _prepare_kernel(*, patches: bool) -> None:
    """A power cut in the middle, or after a failure, does not boot a kernel that is unproven."""
    failure = ""
    if patches:
        grub.keep(outlook.look().running)
        try:
            manager().upgrade()
        except GpuError as error:
            failure = str(error)
    seen = outlook.look()
    if seen.wanted and seen.wanted != seen.running:
        grub.keep(seen.running)
    unfit = outlook.look().why_unfit(seen.wanted, thorough=True)
    if seen.wanted and unfit and not failure:
        kernels.supply_driver(seen.wanted)
        unfit = outlook.look().why_unfit(seen.wanted, thorough=True)
    if unfit or failure:
        raise GpuError(" ".join(filter(None, (unfit, failure))))


def clear_kernel(*, tries: bool) -> None:
    """Just before any reboot. With `tries`, it leads into the kernel that we have held back."""
    seen = outlook.look()
    kernel = seen.wanted if tries else seen.next or seen.wanted
    if cause := seen.why_unfit(kernel, thorough=True):
        raise GpuError(f"The host was not rebooted. {cause}")
    if tries and kernel:
        grub.try_once(kernel)


def check_boot(boot: str, kernel: str | None) -> None:
    running = outlook.look().running
    if sysfs.read_line(_BOOT_ID) == boot:
        raise GpuError("The host has not rebooted. See what has held its shutdown up.")
    if kernel and kernel != running:
        raise GpuError(
            f"The host came back on kernel {running}, and not on {kernel}. Watch its console while "
            "it boots."
        )


def finish(wish: Wish, plan: str) -> None:
    """The node has passed."""
    with guard.changing():
        seen = outlook.look()
        if seen.is_kept and (cause := seen.why_unfit(seen.wanted, thorough=True)):
            raise GpuError(cause)
        grub.release()
        works = [*filter(None, [wish.tasks]), *[REBOOT] * (wish.reboot == "always")]
        ledger.note(plan, wish.reason, works)
