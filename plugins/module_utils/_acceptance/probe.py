"""What runs as the ordinary user: one question for each process, as a sick GPU hangs or kills it.

asking.py passes it as text to the system's Python, so it imports nothing of ours. HIP's runtime
compiles the kernel, because a host that only runs ROCm programs need not have hipcc.
"""

from __future__ import annotations

import ctypes
import ctypes.util
import os
import sys
from array import array
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from glob import glob
from typing import Any

_BLOCKS, _THREADS = 1024, 256


class Hip:
    def __init__(self, prefix: str) -> None:
        runtime = _find_library(prefix, "amdhip64")
        if not runtime:
            sys.exit(
                "HIP's runtime, libamdhip64, is not installed. Add it to rocm_packages: "
                "rocm-hip-runtime from AMD, or libamdhip64-dev from Debian or Ubuntu."
            )
        try:
            self._runtime = ctypes.CDLL(runtime)
            # Early releases have the compiler in the runtime.
            self.compiler = ctypes.CDLL(_find_library(prefix, "hiprtc") or runtime)
        except OSError as error:
            sys.exit(f"HIP's runtime does not load: {error}")
        self._runtime.hipGetErrorName.restype = c_char_p
        self.call("hipInit", 0)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._runtime, name)(*arguments):
            sys.exit(f"{name} gave {self._runtime.hipGetErrorName(status).decode()}.")


def _find_library(prefix: str, name: str) -> str | None:
    """Never the distribution's in place of AMD's: that would prove another ROCm."""
    if prefix == "/usr":
        return ctypes.util.find_library(name)
    return min(glob(f"{prefix}/lib/lib{name}.so*"), default=None)


def closed_nodes(paths: list[str]) -> list[str]:
    return [path for path in paths if not os.access(path, os.R_OK | os.W_OK)]


def addresses(prefix: str) -> list[str]:
    hip, count, text = Hip(prefix), c_int(), ctypes.create_string_buffer(32)
    hip.call("hipGetDeviceCount", byref(count))
    found = []
    for device in range(count.value):
        hip.call("hipDeviceGetPCIBusId", text, len(text), device)
        found.append(text.value.decode())
    return found


def build(prefix: str, source: str, target: str) -> str:
    rtc, program, size = Hip(prefix).compiler, c_void_p(), c_size_t()
    # Left to find the target, hiprtc looks for a link that only development packages have.
    options = (c_char_p * 1)(f"--gpu-architecture={target}".encode())
    if rtc.hiprtcCreateProgram(byref(program), source.encode(), b"kernel.hip", 0, None, None):
        sys.exit("hiprtcCreateProgram gave an error.")
    if rtc.hiprtcCompileProgram(program, len(options), options):
        rtc.hiprtcGetProgramLogSize(program, byref(size))
        log = ctypes.create_string_buffer(size.value + 1)
        rtc.hiprtcGetProgramLog(program, log)
        sys.exit(log.value.decode(errors="replace"))
    rtc.hiprtcGetCodeSize(program, byref(size))
    code = ctypes.create_string_buffer(size.value)
    rtc.hiprtcGetCode(program, code)
    return code.raw.hex()


def compute(prefix: str, device: int, code: str) -> dict[str, int]:
    hip, image, module, kernel = Hip(prefix), bytes.fromhex(code), c_void_p(), c_void_p()
    hip.call("hipSetDevice", device)
    hip.call("hipModuleLoadData", byref(module), image)
    hip.call("hipModuleGetFunction", byref(kernel), module, b"scramble")

    # Random, so that what an earlier run left in the GPU's memory cannot pass.
    given = os.urandom(4 * _BLOCKS * _THREADS)
    size, taken = c_size_t(len(given)), ctypes.create_string_buffer(len(given))
    buffers = (c_void_p(), c_void_p())
    for buffer in buffers:
        hip.call("hipMalloc", byref(buffer), size)
    hip.call("hipMemcpyHtoD", buffers[0], given, size)
    arguments = (c_void_p * 2)(*map(ctypes.addressof, buffers))
    shape = (_BLOCKS, 1, 1, _THREADS, 1, 1)
    hip.call("hipModuleLaunchKernel", kernel, *shape, 0, None, arguments, None)
    hip.call("hipDeviceSynchronize")
    hip.call("hipMemcpyDtoH", taken, buffers[1], size)

    pairs = enumerate(zip(array("I", given), array("I", taken.raw)))
    wrong = sum(answer != scramble(index, value) for index, (value, answer) in pairs)
    return {"wrong": wrong, "values": _BLOCKS * _THREADS}


def scramble(index: int, value: int) -> int:
    mixed = (value ^ index) * 2654435761 & 0xFFFFFFFF
    return mixed ^ ((mixed >> 21) * (mixed & 0x7FF) + 3)
