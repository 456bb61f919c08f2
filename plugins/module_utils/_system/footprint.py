"""Whether a host was set up for AMD GPUs. It needs no root."""

from __future__ import annotations

import json
import os
from contextlib import suppress

STATE = "/var/lib/gpufleet"
RECORD = f"{STATE}/maintenance.json"
TUNING = f"{STATE}/tuning.json"

# What each role leaves.
_PATHS = (
    "/etc/apt/preferences.d/gpufleet-rocm",
    "/etc/yum.repos.d/gpufleet-rocm.repo",
    "/etc/profile.d/gpufleet-rocm.sh",
    "/etc/systemd/system/gpufleet-cdi.service",
    "/etc/systemd/system/gpufleet-partition.service",
    "/etc/udev/rules.d/70-kfd.rules",
    "/usr/local/lib/prometheus-amd-rocm-stats",
    "/usr/local/bin/gpu-health",
    TUNING,
)


def is_set_up() -> bool:
    return any(map(os.path.exists, _PATHS)) or _is_in_gpu_roll()


def _is_in_gpu_roll() -> bool:
    """The playbook maintain alone takes hosts of every kind."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(RECORD, "rb") as file:
        return bool(json.load(file)["asked"] != ["maintain"])
    return os.path.exists(RECORD)


def tidy(removed: str) -> None:
    """Remove its folder too."""
    with suppress(OSError):  # Something else lies there.
        os.rmdir(os.path.dirname(removed))
