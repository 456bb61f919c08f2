"""The program that restores the modes at boot."""

from __future__ import annotations

import argparse
import sys

from .._base.errors import GpuError
from . import driver
from .gpus import select
from .settings import COMPUTE_MODES, MEMORY_MODES, Settings, Wish

PROGRAM = "gpufleet-partition"


def main() -> int:
    parser = argparse.ArgumentParser(
        PROGRAM, description="Restore the partition modes of AMD GPUs."
    )
    parser.add_argument("--compute", type=str.upper, choices=COMPUTE_MODES)
    parser.add_argument("--memory", type=str.upper, choices=MEMORY_MODES)
    parser.add_argument("--devices", nargs="+", default=[], metavar="PCI_ADDRESS")
    parser.add_argument("--reload-driver", action="store_true")
    parser.add_argument("--sysroot", default="/")
    given = parser.parse_args()
    settings = Settings(Wish(given.compute), Wish(given.memory), given.devices, given.reload_driver)
    try:
        problems = restore(settings, given.sysroot)
    except GpuError as error:
        problems = [str(error)]
    for line in problems or ["The GPUs have their partition modes."]:
        sys.stderr.write(f"{line}\n")
    return 1 if problems else 0


def restore(settings: Settings, sysroot: str) -> list[str]:
    """Nobody is there to ask, so it does what it can and returns what it could not."""
    present = select(driver.present_gpus(sysroot), ())
    addresses = settings.devices or [gpu.address for gpu in present if not gpu.obstacle]
    gpus = driver.await_gpus(addresses, sysroot)
    problems = []
    if missing := sorted(set(addresses) - {gpu.address for gpu in gpus}):
        problems.append(f"amdgpu did not bring up {', '.join(missing)}. See dmesg.")
    if not addresses:
        problems.append("No GPU with partition modes was found. Check lspci.")
    try:
        driver.set_modes(gpus, settings, sysroot)
    except GpuError as error:
        problems.append(str(error))
        if settings.memory.mode and settings.compute.mode:
            # The compute mode alone makes the device nodes that gres.conf and CDI name.
            gpus = [gpu for gpu in driver.present_gpus(sysroot) if gpu.is_up]
            alone = settings._replace(memory=Wish())
            try:
                driver.set_modes([gpu for gpu in gpus if gpu.address in addresses], alone, sysroot)
                problems.append(f"{settings.compute.mode} alone was then set.")
            except GpuError as second:
                problems.append(str(second))
    return problems
