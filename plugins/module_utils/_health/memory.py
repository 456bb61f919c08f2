"""What a host's GPUs and ports were, and what they have suffered. None of it can be read back."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .verdict import Problem

DAY = 24 * 3600  # within which an event must recur
HOST = "host"  # in place of an address, for a fault that names no one GPU
_LONGEST_HISTORY = 200


class Gpu(NamedTuple):
    product_name: str
    device_id: str | None
    serial_number: str | None
    unique_id: str | None
    bridges: list[str]  # The kernel's PCIe messages name these, also once the GPU is gone.
    hive: str = ""
    links_up: int = 0

    def name(self, address: str) -> str:
        serial, unique = self.serial_number, self.unique_id
        known = f" (serial number {serial})" if serial else f" (unique ID {unique})" * bool(unique)
        return f"{self.product_name} at {address}{known}"


class Port(NamedTuple):
    name: str  # such as mlx5_0/1
    address: str | None
    state: str
    rate: float  # Gb/s. In the memory, the highest that it has had.
    downs: int | None  # by its own counter, since the boot

    @property
    def is_up(self) -> bool:
        return self.state in ("ACTIVE", "ACTIVE_DEFER")


class Kept(NamedTuple):
    problem: Problem
    since: int
    boot: str  # in which it was first seen, or last logged
    ends_with_driver: bool = False  # The driver's next start tells anew.
    is_on_trial: bool = False  # A repair has begun, and the kernel has not logged it since.


@dataclass
class Position:
    """How far the kernel's log has been read."""

    boot: str = ""
    booted: int = 0  # the time at which its clock started
    sequence: int = -1
    microseconds: int = -1
    excused_until: int = -1  # by the same clock: a program has just upset a GPU
    # By the time of day, when a check last read of these:
    reset_seen: int = 0
    driver_seen: int = 0  # that it was loaded or unloaded


@dataclass
class Memory:
    gpus: dict[str, Gpu] = field(default_factory=dict)  # by address
    ports: dict[str, Port] = field(default_factory=dict)
    faults: list[Kept] = field(default_factory=list)
    events: dict[str, dict[str, list[int]]] = field(default_factory=dict)  # by device and cause
    repaired: dict[str, int] = field(default_factory=dict)  # the time, by address
    position: Position = field(default_factory=Position)
    history: list[str] = field(default_factory=list)
    is_kept: bool = False  # It comes from the disk. Otherwise this check is the first or only one.

    def note(self, line: str) -> None:
        self.history = [*self.history, f"{as_time(time.time())} {line}"][-_LONGEST_HISTORY:]

    def name(self, address: str | None) -> str:
        if not address:
            return "host"
        if gpu := self.gpus.get(address):
            return gpu.name(address)
        is_nic = any(port.address == address for port in self.ports.values())
        return f"{'network card' if is_nic else 'GPU'} at {address}"

    def recall(self, problem: Problem) -> Kept | None:
        return next((kept for kept in self.faults if _key(kept.problem) == _key(problem)), None)

    def keep(self, fault: Kept) -> None:
        """In place of what was kept of the same problem, except for its time."""
        if earlier := self.recall(fault.problem):
            self.faults[self.faults.index(earlier)] = fault._replace(since=earlier.since)
        else:
            self.faults.append(fault)
            self.note(f"The {self.name(fault.problem.address)} {fault.problem.text}.")

    def blamed(self, problem: Problem) -> str | None:
        """Whose repair it is. A shared fault is the host's, unless another one names a device."""
        if not problem.is_shared:
            return problem.address
        return HOST if all(kept.problem.is_shared for kept in self.faults) else None

    def count(self, device: str, cause: str, when: int, limit: int) -> bool:
        """Whether this event is the last of `limit` within a day."""
        times = self.events.setdefault(device, {}).setdefault(cause, [])
        times.append(when)
        del times[:-limit]
        return self.has_recurred(device, cause, limit, when)

    def has_recurred(self, device: str, cause: str, limit: int, now: int) -> bool:
        times = self.events.get(device, {}).get(cause, [])
        return len(times) >= limit and now - times[-limit] <= DAY

    def as_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("events", "repaired", "history")},
            "gpus": {address: gpu._asdict() for address, gpu in self.gpus.items()},
            "ports": {key: port._asdict() for key, port in self.ports.items()},
            "faults": [{**k._asdict(), "problem": k.problem._asdict()} for k in self.faults],
            "position": vars(self.position),
        }

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Memory:
        parts = {
            "gpus": {address: Gpu(**gpu) for address, gpu in raw["gpus"].items()},
            "ports": {key: Port(**port) for key, port in raw["ports"].items()},
            "faults": [Kept(**{**k, "problem": Problem(**k["problem"])}) for k in raw["faults"]],
            "position": Position(**raw["position"]),
        }
        return cls(**{**raw, **parts}, is_kept=True)


def as_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _key(problem: Problem) -> tuple[str, str | None, str]:
    return problem.kind, problem.address, problem.cause
