"""Settings that hold for a whole run, on whichever of its hosts they are set."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ansible.utils.helpers import pct_to_int

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import count, is_unset, switch, words
from ...module_utils._maintenance.record import MAINTAIN
from .._controller.variables import Variables
from .._inventory.host import Host
from .._report.destination import writer

_BUDGET = "gpu_maintenance_max_failures"
_BY_SCOPE = {
    "site": ("gpu_serial", _BUDGET, "gpu_report_json"),
    "gpu_report": ("gpu_report_json", "gpu_report_strict"),
}

_T = TypeVar("_T")


def read_settings(scope: str, variables: Variables) -> dict[str, Any]:
    values = {name: variables[name] for name in _BY_SCOPE.get(scope, ())}
    return {name: value for name, value in values.items() if not is_unset(value)}


def is_strict(hosts: Sequence[Host]) -> bool:
    name = "gpu_report_strict"
    return _agreed(hosts, name, lambda value: switch(value, name)) == "on"


def json_path(hosts: Sequence[Host]) -> str | None:
    """A relative one starts where the user stands."""
    path = _agreed(
        hosts,
        "gpu_report_json",
        lambda text: os.path.abspath(os.path.expanduser(str(text).strip())),
    )
    if path:
        writer(path)  # for its refusals
    return path


def has_window(hosts: Sequence[Host]) -> bool:
    return any(host.has_drain or host.job for host in hosts)


def max_failures(hosts: Sequence[Host]) -> int:
    """The least that any of the hosts allows."""
    return min((count(host.fleet_settings.get(_BUDGET), _BUDGET) for host in hosts), default=0)


def serial_sizes(hosts: Sequence[Host]) -> list[int]:
    """At each step, the smallest batch or window that any host of the run asks for.

    In a roll, a host without gpu_serial asks for one at a time.
    """
    given = (h.fleet_settings.get("gpu_serial", 1 if has_window([h]) else None) for h in hosts)
    ramps = [_ramp(value, hosts) for value in given if value is not None] or [[len(hosts)]]
    steps = range(max(map(len, ramps)))
    return [min(ramp[min(step, len(ramp) - 1)] for ramp in ramps) for step in steps]


def _ramp(value: object, hosts: Sequence[Host]) -> list[int]:
    sizes = words(re.sub(r"\s+%", "%", str(value)))
    if not sizes or not all(re.fullmatch("[0-9]+%?", size) for size in sizes):
        raise GpuError(
            f"gpu_serial is {value!r}. Give a number of hosts, a percentage such as 10%, "
            "or a list of those."
        )
    # Only these are ever taken out. A host that did not answer has no vendor, and may have no GPU.
    nodes = sum(
        host.vendor == "amd" or bool(host.vendor and host.job == MAINTAIN) for host in hosts
    )
    return [pct_to_int(size, nodes) or len(hosts) for size in sizes]  # To Ansible, 0 is all.


def _agreed(hosts: Sequence[Host], name: str, parse: Callable[[Any], _T]) -> _T | None:
    holders = {parse(h.fleet_settings[name]): h for h in hosts if name in h.fleet_settings}
    if len(holders) > 1:
        places = " and ".join(f"{h.fleet_settings[name]!r} on {h.name}" for h in holders.values())
        raise GpuError(f"{name} holds for the whole run, but is {places}. Set it once.")
    return next(iter(holders), None)
