"""What the running kernel shows of each setting. None is what cannot be read."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from .._hardware.count import Device
from .._system import sysfs, systemd
from .table import Setting

_SWITCH = {"0": "off", "1": "on"}
_DOMAINS = {"identity": "pt", "DMA": "translated", "DMA-FQ": "translated"}
_CONTAINER_MARKS = ("/run/systemd/container", "/run/.containerenv", "/.dockerenv")
_FIRST_CAPABILITY, _MOST_CAPABILITIES = 0x100, 480
_ACS, _REDIRECTS = 0x0D, 0x0C  # of requests and of completions between peers


class Kernel:
    def __init__(self, sysroot: str, gpus: Sequence[Device]) -> None:
        self.sysroot = sysroot
        self.command_line = sysfs.read_text(self.path("proc/cmdline"))
        processor = sysfs.read_text(self.path("proc/cpuinfo")) or ""
        vendor = re.search(r"^vendor_id\s*: (\S+)", processor, re.M)
        self._cpu = vendor[1] if vendor else None
        is_guest = re.search(r"^flags\s*:.* hypervisor\b", processor, re.M)
        self._is_virtual = bool(is_guest) or any(gpu["virtual_function"] for gpu in gpus)
        self._gpus = [self.path(f"sys/bus/pci/devices/{gpu['address']}") for gpu in gpus]

    def path(self, name: str) -> str:
        return os.path.join(self.sysroot, name)

    def suits(self, setting: Setting) -> bool:
        return (setting.in_vm or not self._is_virtual) and setting.cpu in ("", self._cpu)

    def is_borrowed(self, settings: Iterable[Setting]) -> bool:
        """Whether a container or a chroot sees its host's own files, which have no blocks."""
        paths = filter(os.path.exists, (self.path(each.file) for each in settings if each.file))
        is_real = self.sysroot == "/" or any(not os.statvfs(path).f_blocks for path in paths)
        return is_real and (not systemd.runs() or any(map(os.path.exists, _CONTAINER_MARKS)))

    def content(self, setting: Setting) -> str | None:
        """In the form in which the file takes it."""
        text = sysfs.read_line(self.path(setting.file))
        chosen = re.search(r"\[(\w+)\]", text or "")
        return chosen[1] if chosen else text

    def shows(self, setting: Setting) -> str | None:
        if setting.file:
            text = self.content(setting)
            return _SWITCH.get(text, text) if text and setting.wanted in ("on", "off") else text
        if setting.argument:
            return self.command_line and setting.argument.value_in(self.command_line)
        readers = {"iommu_mode": self._iommu_mode, "acs": self._acs, "idle_state": self._idle_state}
        return readers[setting.name]()

    def _iommu_mode(self) -> str | None:
        if not os.path.isdir(self.path("sys/kernel/iommu_groups")):
            return None
        modes = set()
        for group in (f"{gpu}/iommu_group" for gpu in self._gpus):
            if not (domain := sysfs.read_line(f"{group}/type") if os.path.exists(group) else "off"):
                return None
            modes.add(_DOMAINS.get(domain, domain))
        return "+".join(sorted(modes))

    def _acs(self) -> str | None:
        """On the bridges above the GPUs. To read one would wake it, if its GPU sleeps."""
        if any(sysfs.power_status(gpu) in sysfs.ASLEEP for gpu in self._gpus):
            return None
        above = {folder for gpu in self._gpus for folder in Path(gpu).resolve().parents}
        found = {_redirects(each / "config") for each in above if (each / "vendor").exists()}
        return "on" if True in found else "off" if found == {False} else None

    def _idle_state(self) -> str | None:
        """The deepest that the first processor may enter."""
        states = sorted(glob(self.path("sys/devices/system/cpu/cpu0/cpuidle/state[0-9]")))
        allowed = [each for each in states if sysfs.read_line(f"{each}/disable") == "0"]
        return sysfs.read_line(f"{allowed[-1]}/name") if allowed else None


def _redirects(config: Path) -> bool | None:
    """Only root may read as far as the extended capabilities. Each byte costs a bus cycle."""
    with suppress(OSError, struct.error), config.open("rb", buffering=0) as file:
        offset = _FIRST_CAPABILITY
        for _capability in range(_MOST_CAPABILITIES):
            kind, link, _offered, control = struct.unpack("<4H", os.pread(file.fileno(), 8, offset))
            if kind == _ACS:
                return bool(control & _REDIRECTS)
            if kind == 0xFFFF:  # The bridge does not answer.
                break
            if (offset := link >> 4 & ~3) < _FIRST_CAPABILITY:
                return False
    return None
