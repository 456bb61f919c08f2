"""What a host's GPUs must pass to get work again, after a roll's change or a repair."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from .._base import wait
from .._health import settings
from .._health.kernel_log import uptime
from .._health.verdict import Verdict

_PORTS_SECONDS = 180  # after a boot, for InfiniBand's ports to come up


class Gate(NamedTuple):
    sysroot: str
    expected_gpus: int
    ignore: Sequence[str]

    def completed(self) -> Gate:
        """What the run leaves unset is as the host's own health check has it."""
        own = settings.load()
        return Gate(
            self.sysroot, self.expected_gpus or own.expected_gpus, self.ignore or own.ignore
        )

    def verdict(self, check: Callable[[str, int, Collection[str]], Verdict]) -> Verdict:
        has_uptime = os.path.exists(os.path.join(self.sysroot, "proc/uptime"))
        for _attempt in wait.attempts(has_uptime * (_PORTS_SECONDS - uptime(self.sysroot)), 2):
            verdict = check(*self)
            if {fault.kind for fault in verdict.findings} != {"rdma"}:
                break
        return verdict
