"""The modes that are asked for, as people type them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.plan import Plan
from .._base.values import choice, is_off, is_unset, switch, words

COMPUTE_MODES = ("SPX", "DPX", "TPX", "QPX", "CPX")
MEMORY_MODES = ("NPS1", "NPS2", "NPS3", "NPS4", "NPS6", "NPS8")

_ADDRESS = re.compile(r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


class Wish(NamedTuple):
    mode: str | None = None  # None is hands off
    undo: bool = False  # `false`: back to the undivided mode, on the GPUs that have a choice

    @property
    def kept(self) -> str | None:
        """The mode to restore at boot."""
        return None if self.undo else self.mode


class Settings(NamedTuple):
    compute: Wish
    memory: Wish
    devices: Sequence[str] = ()  # PCI addresses or numbers; none means all
    reload_driver: bool = False

    @property
    def keeps_modes(self) -> bool:
        return bool(self.compute.kept or self.memory.kept)


def parse_settings(options: Mapping[str, Any], plan: Plan) -> Settings:
    """What is wrong becomes a refusal in `plan`."""
    compute, memory, devices, reload_driver = Wish(), Wish(), [], False
    with plan.refusing():
        compute = _wish(options.get("compute"), "gpu_partition_compute", COMPUTE_MODES)
    with plan.refusing():
        memory = _wish(options.get("memory"), "gpu_partition_memory", MEMORY_MODES)
    with plan.refusing():
        devices = _devices(options.get("devices"))
    with plan.refusing():
        reload_driver = switch(options.get("reload_driver"), "gpu_partition_reload_driver") == "on"
    return Settings(compute, memory, devices, reload_driver)


def _wish(value: object, variable: str, modes: Sequence[str]) -> Wish:
    if is_unset(value):
        return Wish()
    return (
        Wish(modes[0], undo=True)
        if is_off(value)
        else Wish(choice(value, variable, (*modes, "false")))
    )


def _devices(value: object) -> list[str]:
    names = [word.lower() for word in words(value)]
    if is_unset(value) or names == ["all"]:
        return []
    if not names:
        # A filter that matched nothing must not repartition everything.
        raise GpuError("gpu_partition_devices names no GPU. For all of them, set it to all.")
    for word in names:
        if not re.fullmatch("[0-9]{1,3}", word) and not _ADDRESS.fullmatch(word):
            raise GpuError(
                f"gpu_partition_devices holds {word}. Give numbers from 0, or PCI addresses in "
                "quotes, such as '0000:05:00.0': YAML can read a bare one as a number."
            )
    return [f"0000:{word}" if word.count(":") == 1 else word for word in names]
