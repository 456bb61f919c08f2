"""All that the collection asks of systemd, and tells it."""

from __future__ import annotations

import os
import time
from functools import partial

from .._base.plan import Change
from . import sysfs
from .commands import Result, attempt, has, run

UNITS = "/etc/systemd/system"


def is_installed() -> bool:
    return has("systemctl")


def runs() -> bool:
    """It does not while an image is being built."""
    return os.path.isdir("/run/systemd/system")


def show(unit: str, name: str) -> str:
    """Empty, where systemd does not answer."""
    return attempt("systemctl", "show", "--value", f"--property={name}", "--", unit).stdout.strip()


def is_active(*units: str) -> bool:
    """Whether any of them is."""
    return not attempt("systemctl", "is-active", "--quiet", "--", *units).rc


def is_enabled(unit: str) -> bool:
    return not attempt("systemctl", "is-enabled", "--quiet", "--", unit).rc


def is_loaded(unit: str) -> bool:
    return show(unit, "LoadState") == "loaded"


def started_at(unit: str) -> float | None:
    """When its main process last started, by the clock as it is set now."""
    microseconds = sysfs.parse_int(show(unit, "ExecMainStartTimestampMonotonic"))
    if not microseconds:
        return None
    return time.time() - (time.clock_gettime(time.CLOCK_MONOTONIC) - microseconds / 1e6)


def log(unit: str) -> str:
    """Its last lines."""
    attempt("journalctl", "--sync")
    return attempt("journalctl", "--lines=10", "--output=cat", "--unit", unit).stdout


def tell(verb: str, *units: str) -> None:
    run("systemctl", verb, "--", *units)


def try_to(verb: str, *units: str, timeout: float | None = None) -> Result:
    return attempt("systemctl", verb, "--", *units, timeout=timeout)


def reload() -> None:
    if runs():
        run("systemctl", "daemon-reload")


def enable(unit: str) -> None:
    run("systemctl", "enable", "--no-reload", "--", unit)


def disable(unit: str) -> None:
    run("systemctl", "disable", "--no-reload", "--", unit)


def forget(*units: str) -> None:
    """Stop them if they are there. One that has failed would stay listed after its removal."""
    for verb in ("stop", "reset-failed") if units and runs() else ():
        try_to(verb, *units)


def serving(unit: str, *, restart: bool = False) -> list[Change]:
    """What it takes for a package's service to run, now and after a boot."""
    changes = [] if is_enabled(unit) else [Change("enable", unit, do=partial(tell, "enable", unit))]
    if verb := "restart" if restart else "" if is_active(unit) else "start":
        changes.append(Change(verb, unit, do=partial(tell, verb, unit)))
    return changes
