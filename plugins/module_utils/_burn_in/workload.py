"""What a burn-in runs as the ordinary user, in a process for each GPU. It has only the probe."""

from __future__ import annotations

import ctypes
import os
import secrets
import sys
import time
from array import array
from collections.abc import Callable, Sequence
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from .._acceptance.probe import Hip, build, scramble

ROUNDS = 10  # of each measure. The best counts, as whatever disturbs a round makes it slower.

_CELL, _THREADS, _STEPS = 16, 256, 1024  # bytes; in a block; of the kernel churn
_BLOCKS_PER_UNIT = 8
_SHARE_OF_MEMORY = 0.8
# An MI300X has 256 MiB of cache before its memory.
_MEMORY_BYTES, _LINK_BYTES = 2**30, 2**28
_MEMORY_COPIES, _LINK_COPIES = 50, 4  # in a round, which then lasts some 25 ms on an MI300X
_BATCH_SECONDS = 0.1  # of arithmetic, between two checks


class Device:
    """One of HIP's: a GPU, or a partition of one."""

    def __init__(self, hip: Hip, code: bytes, number: int, units: int, memory: int) -> None:
        self.hip, self.number, self.blocks = hip, number, units * _BLOCKS_PER_UNIT
        self._module, free = c_void_p(), c_size_t()
        self._code = code  # HIP need not copy it.
        self.call("hipModuleLoadData", byref(self._module), code)
        self.call("hipMemGetInfo", byref(free), byref(c_size_t()))
        # Partitions may share their memory, and each then finds all of it free.
        self.budget = int(min(free.value, memory) * _SHARE_OF_MEMORY) // (2 * _CELL) * 2 * _CELL
        self._right = self.upload(bytes(8))

    def call(self, name: str, *arguments: Any) -> None:
        self.hip.call("hipSetDevice", self.number)
        self.hip.call(name, *arguments)

    def allocate(self, size: int) -> c_void_p:
        self.call("hipMalloc", byref(buffer := c_void_p()), c_size_t(size))
        return buffer

    def upload(self, content: bytes) -> c_void_p:
        buffer = self.allocate(len(content))
        self.call("hipMemcpyHtoD", buffer, content, c_size_t(len(content)))
        return buffer

    def launch(self, name: str, *given: c_void_p | int) -> None:
        """It does not wait for the kernel."""
        values = [c_uint64(each) if isinstance(each, int) else each for each in given]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("hipModuleGetFunction", byref(kernel := c_void_p()), self._module, name.encode())
        shape = (self.blocks, 1, 1, _THREADS, 1, 1)
        self.call("hipModuleLaunchKernel", kernel, *shape, 0, None, arguments, None)

    def check(self, kernel: str, *given: c_void_p | int) -> None:
        self.launch(kernel, *given, self._right)

    def require(self, values: int, where: str) -> None:
        """That the checks since the last call have found so many values right."""
        self.call("hipDeviceSynchronize")
        self.call("hipMemcpyDtoH", byref(right := c_uint64()), self._right, c_size_t(8))
        self.call("hipMemcpyHtoD", self._right, bytes(8), c_size_t(8))
        if right.value != values:
            sys.exit(f"{abs(values - right.value)} of {values} values were wrong {where}.")

    def seconds_for(self, work: Callable[[], None], times: int) -> float:
        """By the GPU's own clock."""
        start, end, milliseconds = c_void_p(), c_void_p(), c_float()
        for event in (start, end):
            self.call("hipEventCreate", byref(event))
        self.call("hipEventRecord", start, None)
        for _time in range(times):
            work()
        self.call("hipEventRecord", end, None)
        self.call("hipEventSynchronize", end)
        self.call("hipEventElapsedTime", byref(milliseconds), start, end)
        if milliseconds.value > 0:
            return milliseconds.value / 1000
        sys.exit("The GPU's clock has not moved.")


def _open(prefix: str, source: str, target: str, devices: Sequence[Sequence[int]]) -> list[Device]:
    hip, code = Hip(prefix), bytes.fromhex(build(prefix, source, target))
    return [Device(hip, code, *device) for device in devices]


def load(seconds: int, *gpu: Any) -> None:
    """Write and check the memory, and then compute for as long as that took, over and over."""
    parent, devices, lanes = os.getppid(), _open(*gpu), _lanes()
    buffers = [(each, each.allocate(each.budget), each.upload(lanes)) for each in devices]
    deadline, launches = time.monotonic() + seconds, 1
    while os.getppid() == parent:  # Without it, nothing would make way for a job.
        start, seed = time.monotonic(), secrets.randbits(64)
        for device, memory, _lanes_there in buffers:
            device.launch("fill", memory, device.budget // _CELL, seed)
            device.check("inspect", memory, device.budget // _CELL, seed)
        for device in devices:
            device.require(device.budget // _CELL, "in its memory")
        middle = time.monotonic()
        for device, _memory, lanes_there in buffers * launches:
            device.check("churn", lanes_there, _STEPS)
        for device in devices:
            device.require(launches * device.blocks * _THREADS, "in its arithmetic")
        if (end := time.monotonic()) >= deadline:
            return
        if end - middle < max(middle - start, _BATCH_SECONDS):
            launches *= 2
    sys.exit("The burn-in's own process has gone.")


def _lanes() -> bytes:
    first = last = list(array("I", os.urandom(4 * _THREADS)))
    for step in range(_STEPS):
        last = [scramble(step, value) for value in last]
    return array("I", first + last).tobytes()


def measure(peers: dict[str, int], *gpu: Any) -> dict[str, Any]:
    """In GB/s. `peers` has a device of each other GPU, by its address."""
    devices = _open(*gpu)
    memory = min(map(_memory, devices))
    link = Copies(devices[0], _LINK_BYTES)
    reached = {address: number for address, number in peers.items() if _reaches(link.own, number)}
    return {
        "memory": memory,
        "host": _from_host(link),
        "peers": {address: _to_peer(link, number, address) for address, number in reached.items()},
    }


class Copies:
    """Two buffers on a device. However a round copies the first, it must arrive in the second."""

    def __init__(self, own: Device, most: int) -> None:
        self.own, self.size = own, min(most, own.budget // 2)
        self.source, self.target = own.allocate(self.size), own.allocate(self.size)

    def best(self, one_round: Callable[[], float], where: str) -> float:
        """`one_round` returns the seconds of one copy."""
        own, cells, times = self.own, self.size // _CELL, []
        for _round in range(ROUNDS):
            own.launch("fill", self.source, cells, seed := secrets.randbits(64))
            own.call("hipDeviceSynchronize")
            times.append(one_round())
            own.check("inspect", self.target, cells, seed)
            own.require(cells, where)
        return self.size / min(times) / 1e9

    def free(self) -> None:
        for buffer in (self.source, self.target):
            self.own.call("hipFree", buffer)


def _memory(own: Device) -> float:
    copies = Copies(own, _MEMORY_BYTES)

    def copy() -> None:
        own.launch("duplicate", copies.target, copies.source, copies.size // _CELL)

    rate = copies.best(
        lambda: own.seconds_for(copy, _MEMORY_COPIES) / _MEMORY_COPIES, "in a copy in its memory"
    )
    copies.free()
    return 2 * rate  # Each byte is read and written.


def _from_host(copies: Copies) -> float:
    own, size = copies.own, c_size_t(copies.size)
    # HIP pins it on the NUMA node that is nearest to the device.
    own.call("hipHostMalloc", byref(pinned := c_void_p()), size, 0)

    def copy() -> None:
        own.call("hipMemcpyHtoDAsync", copies.target, pinned, size, None)

    def one_round() -> float:
        own.call("hipMemcpyDtoH", pinned, copies.source, size)
        return own.seconds_for(copy, _LINK_COPIES) / _LINK_COPIES

    return copies.best(one_round, "in a copy to the host and back")


def _reaches(own: Device, peer: int) -> bool:
    own.call("hipDeviceCanAccessPeer", byref(can := c_int()), own.number, peer)
    return bool(can.value)


def _to_peer(copies: Copies, peer: int, address: str) -> float:
    own, size = copies.own, c_size_t(copies.size)
    own.call("hipDeviceEnablePeerAccess", peer, 0)
    own.hip.call("hipSetDevice", peer)
    own.hip.call("hipMalloc", byref(there := c_void_p()), size)

    def copy() -> None:
        own.call("hipMemcpyPeerAsync", there, peer, copies.source, own.number, size, None)

    def one_round() -> float:
        seconds = own.seconds_for(copy, _LINK_COPIES) / _LINK_COPIES
        own.call("hipMemcpyPeerAsync", copies.target, own.number, there, peer, size, None)
        own.call("hipDeviceSynchronize")
        return seconds

    return copies.best(one_round, f"in a copy to {address} and back")
