"""What a burn-in has found on one host. docs/reference/burn-in.md promises it as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

MEMORY, FROM_HOST, TO_PEER = "memory", "host_to_device", "gpu_to_gpu"


@dataclass
class Figure:
    measure: str
    gb_per_s: float
    path: str = ""  # Only figures of one measure and path are alike.
    peer: str | None = None
    # The controller adds the rest.
    host_median: float | None = None
    fleet_median: float | None = None
    measured_twice: bool = False
    slow: bool = False


@dataclass
class GpuResult:
    address: str
    serial_number: str | None
    model: str
    kind: str  # Only GPUs of one kind are alike.
    problems: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    @property
    def name(self) -> str:
        serial = f" (serial number {self.serial_number})" if self.serial_number else ""
        return f"{self.model} at {self.address}{serial}"


@dataclass
class HostResult:
    host: str
    time: str
    seconds: int  # under load. 0, if the host has failed before that.
    problems: list[str] = field(default_factory=list)  # of no one GPU
    notes: list[str] = field(default_factory=list)
    gpus: list[GpuResult] = field(default_factory=list)

    @property
    def causes(self) -> list[str]:
        """Why it has failed. GPUs with the same trouble share a sentence."""
        names: dict[str, list[str]] = {}
        for gpu in (gpu for gpu in self.gpus if gpu.problems):
            names.setdefault(" ".join(gpu.problems), []).append(gpu.name)
        return [*self.problems, *(f"{', '.join(each)}: {cause}" for cause, each in names.items())]

    def as_dict(self) -> dict[str, Any]:
        # Not asdict, which takes seconds to copy a large fleet.
        gpus = [{**vars(gpu), "figures": list(map(vars, gpu.figures))} for gpu in self.gpus]
        return {"host": self.host, "passed": not self.causes, **vars(self), "gpus": gpus}

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> HostResult:
        gpus = [
            GpuResult(**{**gpu, "figures": [Figure(**figure) for figure in gpu["figures"]]})
            for gpu in raw["gpus"]
        ]
        return cls(**{**{key: raw[key] for key in raw.keys() - {"passed"}}, "gpus": gpus})
