"""The kernel's log, without the places in it where a credential can stand."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable

from .._health import kmsg
from .._health.kernel_log import start_of_boot

_MOST_LINES = 50_000
_KERNELS_OWN = re.compile(rb"[0-7],\d+,(\d+),[^;]*;(.*)")
_COMMAND_LINE = re.compile(r"(.*?command line(?::| parameters))(.*)", re.I)
_HARMLESS_ARGUMENT = re.compile(r"(amdgpu\.\w+|pcie?(_aspm)?|(amd_|intel_)?iommu|numa_balancing)=")
# The audit log quotes commands. At the boot, the kernel lists init's arguments a line each.
_QUOTING = re.compile(r"\] (kernel: )?(audit: |\s{2,}\S+$)")
_SECRET = re.compile(r"(?<=://)[^/\s]+(?=@)|((?:pass|secret|token|key)[\w.-]*[=:] ?)\S+", re.I)


def this_boot(sysroot: str) -> str:
    """The journal has what the kernel's own buffer has dropped."""
    if journal := kmsg.journal(start_of_boot(sysroot).boot, _MOST_LINES):
        return _cleaned(journal.splitlines())
    try:
        found = deque(filter(None, map(_KERNELS_OWN.match, kmsg.records(sysroot))), _MOST_LINES)
    except OSError as error:
        return f"The kernel's log cannot be read: {error.strerror}."
    return _cleaned(f"[{int(r[1]) / 1e6:12.6f}] {r[2].decode('ascii', 'replace')}" for r in found)


def last_boot() -> str:
    lines = kmsg.journal("-1", _MOST_LINES).splitlines()
    return _cleaned(lines) or "The journal has no earlier boot. It needs /var/log/journal for that."


def _cleaned(lines: Iterable[str]) -> str:
    kept = (_without_arguments(line) for line in lines if not _QUOTING.search(line))
    return "\n".join(_SECRET.sub(r"\1(removed)", line) for line in kept)


def _without_arguments(line: str) -> str:
    if found := _COMMAND_LINE.match(line):
        return " ".join([found[1], *filter(_HARMLESS_ARGUMENT.match, found[2].split())])
    return line
