"""Have amdgpu change the modes: memory, then a reload, then compute, each read back."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence

from .._base import wait
from .._base.errors import GpuError
from .._hardware.scan import scan
from .._system import sysfs
from .._system.commands import attempt, has
from .gpus import Gpu, grouped, read_gpus
from .moves import moves, objections
from .settings import Settings

START_SECONDS = 300  # for the driver to bring up every GPU
TEARDOWN_SECONDS = 30  # for it to let go of a process that has ended

_CAUSES = {
    errno.EBUSY: "A process still uses it. End that process",
    errno.EINVAL: "Its driver or firmware rejects that mode. Choose another",
    errno.EPERM: "It is being reset. Wait for that to end",
}


def present_gpus(sysroot: str) -> list[Gpu]:
    return read_gpus([vars(gpu) for gpu in scan(sysroot).devices], sysroot)


def await_gpus(addresses: Sequence[str], sysroot: str) -> list[Gpu]:
    """Those of them that are up once all are, or when the time has run out."""

    def up() -> list[Gpu]:
        return [gpu for gpu in present_gpus(sysroot) if gpu.address in addresses and gpu.is_up]

    wait.until(lambda: len(up()) == len(addresses), START_SECONDS)
    return up()


def set_modes(gpus: Sequence[Gpu], settings: Settings, sysroot: str) -> None:
    """A failure says which GPU is left in which modes."""
    try:
        _set_modes(gpus, settings, sysroot)
    except GpuError as error:
        now = grouped(present_gpus(sysroot), lambda gpu: gpu.modes)
        listing = "; ".join(f"{modes} on {addresses}" for modes, addresses in now.items())
        raise GpuError(f"{error} The modes are now: {listing}.") from None


def _set_modes(gpus: Sequence[Gpu], settings: Settings, sysroot: str) -> None:
    addresses = [gpu.address for gpu in gpus]
    _raise_any(objections(gpus, settings))
    if wishes := [(move.gpu, move.memory) for move in moves(gpus, settings) if move.memory]:
        # Checked first, as most drivers cannot take a request for a memory mode back.
        _check_unloadable(sysroot)
        for gpu, memory in wishes:
            _store(gpu, "memory", memory)
        _reload()
        gpus = _all_up(addresses, sysroot)
        if any(move.memory for move in moves(gpus, settings)):
            raise GpuError(
                f"amdgpu was reloaded, but the firmware did not take {settings.memory.mode}. "
                "Look for NPS in dmesg, and update the GPUs' firmware."
            )
        _raise_any(objections(gpus, settings))  # Only now does the driver list what fits.
    for gpu, compute, _memory in moves(gpus, settings):
        if compute:
            _store(gpu, "compute", compute)
    if moves(_all_up(addresses, sysroot), settings):
        raise GpuError(
            f"The driver accepted {settings.compute.mode} but does not show it. See dmesg."
        )


def _raise_any(reasons: Sequence[str]) -> None:
    if reasons:
        raise GpuError(" ".join(reasons))


def _all_up(addresses: Sequence[str], sysroot: str) -> list[Gpu]:
    gpus = await_gpus(addresses, sysroot)
    if lost := sorted(set(addresses) - {gpu.address for gpu in gpus}):
        raise GpuError(f"{', '.join(lost)} did not come back. See dmesg, then reboot the host.")
    return gpus


def _store(gpu: Gpu, kind: str, mode: str) -> None:
    for _attempt in wait.attempts(TEARDOWN_SECONDS):
        try:
            with open(f"{gpu.folder}/current_{kind}_partition", "wb", buffering=0) as attribute:
                attribute.write(f"{mode}\n".encode())
            return
        except OSError as error:
            if (code := error.errno or 0) != errno.EBUSY:
                break
    cause = _CAUSES.get(code, "See dmesg")
    raise GpuError(
        f"{gpu.address} did not take {mode}: {os.strerror(code)}. {cause}, then run again."
    )


def _check_unloadable(sysroot: str) -> None:
    if not has("modprobe"):
        raise GpuError("Reloading amdgpu needs modprobe. Install kmod.")
    users = os.path.join(sysroot, "sys/module/amdgpu/refcnt")
    if not wait.until(lambda: sysfs.read_line(users) in (None, "0"), TEARDOWN_SECONDS):
        raise GpuError(
            "amdgpu is in use, so it cannot be reloaded. Stop what these list, then run again: "
            "fuser -v /dev/kfd /dev/dri/*; ls /sys/module/amdgpu/holders."
        )


def _reload() -> None:
    if (removal := attempt("modprobe", "--remove", "amdgpu")).rc:
        raise GpuError(
            f"amdgpu could not be unloaded: {removal.tail} The new memory mode stays requested, "
            "and comes with the next reload. Stop what uses the driver, then run again."
        )
    if (loading := attempt("modprobe", "amdgpu")).rc:
        raise GpuError(
            f"amdgpu did not load again: {loading.tail} See dmesg, then reboot the host."
        )
