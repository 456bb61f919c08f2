"""Which modes each GPU has to take, and why it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .gpus import Gpu, grouped
from .settings import Settings


class Move(NamedTuple):
    gpu: Gpu
    compute: str | None  # None where it stays, or is left to the driver
    memory: str | None


def moves(gpus: Sequence[Gpu], settings: Settings) -> list[Move]:
    memories = [_new_memory(gpu, settings) for gpu in gpus]
    wanted = settings.compute.mode
    # A reload resets the compute mode of every GPU.
    found = (
        Move(gpu, wanted if any(memories) or gpu.compute != wanted else None, memory)
        for gpu, memory in zip(gpus, memories)
    )
    return [move for move in found if move.compute or move.memory]


def objections(gpus: Sequence[Gpu], settings: Settings) -> list[str]:
    found = [
        f"{addresses}: {reason}"
        for reason, addresses in grouped(gpus, lambda gpu: _not_offered(gpu, settings)).items()
    ]
    if not settings.reload_driver and any(
        _new_memory(gpu, settings) in gpu.memory_modes for gpu in gpus
    ):
        found.append(
            f"{settings.memory.mode} takes effect only when amdgpu is reloaded, which takes every "
            "GPU from the host for a while. Allow that with gpu_partition_reload_driver: true."
        )
    return found


def _new_memory(gpu: Gpu, settings: Settings) -> str | None:
    wish = settings.memory
    return None if wish.mode == gpu.memory or (wish.undo and not gpu.memory_modes) else wish.mode


def _not_offered(gpu: Gpu, settings: Settings) -> str | None:
    compute, memory = settings.compute.mode, _new_memory(gpu, settings) or gpu.memory
    offered = gpu.compute_modes_under(memory)
    if compute in offered if compute else offered or memory == gpu.memory:
        return None
    hint = ""
    if not gpu.compute_modes:
        hint = " Its driver offers no other compute mode, as in a virtual machine."
    elif memory != gpu.memory and gpu.is_apu:
        hint = " The driver cannot change an MI300A's memory mode."
    elif memory != gpu.memory and not gpu.memory_modes:
        hint = " Another memory mode needs a newer amdgpu or newer firmware."
    return (
        f"the {gpu.facts['product_name']} does not offer {f'{compute}/' if compute else ''}{memory}"
        f".{hint} Set gpu_partition_compute and gpu_partition_memory to one of these pairs: "
        f"{', '.join(gpu.pairs())}."
    )
