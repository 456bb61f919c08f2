"""The roles that change an AMD host, a row for each, in the order in which they are applied.

A row imports its planner only when it runs, so neither the controller nor a host loads one in vain.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.plan import Plan
from .._base.values import is_unset, words
from .._hardware.count import Device

Read = Callable[[str], object]  # a variable, by its name


class Request(NamedTuple):
    options: Mapping[str, Any]  # the role's variables without its prefix, and those that it borrows
    devices: Sequence[Device]
    sysroot: str
    reboots: bool = False  # A role before it brings a new driver.


Planner = Callable[[Request], Plan]


class Role(NamedTuple):
    plan: Planner
    title: str
    drift_kind: str  # of the report's finding, where the role has changes to make
    is_asked_for: Callable[[Read], bool]
    borrows: Sequence[str] = ()
    needs_gpus: bool = True  # Otherwise it detects none where it runs alone.
    always_observed: bool = False  # The table shows its state even where it is not asked for.
    always_reported: bool = False  # The report runs it with its variables, asked for or not.


ROLES: dict[str, Role] = {}


def _row(name: str, *fields: Any, **more: Any) -> Callable[[Planner], None]:
    return lambda plan: ROLES.update({name: Role(plan, *fields, **more)})


def _any_set(*names: str) -> Callable[[Read], bool]:
    return lambda read: any(words(read(name)) for name in names)


def removes_rocm(read: Read) -> bool:
    state = read("rocm_state")
    return not is_unset(state) and str(state).strip().lower() != "present"


def _wants_rocm(read: Read) -> bool:
    return not is_unset(read("rocm_version")) or removes_rocm(read)


def _wants_exporter(read: Read) -> bool:
    return not is_unset(read("rocm_exporter_enabled")) or (
        _wants_rocm(read) and not removes_rocm(read)
    )


@_row("rocm", "ROCm", "rocm", _wants_rocm, always_observed=True)
def _rocm(request: Request) -> Plan:
    from .._rocm.planner import plan_rocm

    return plan_rocm(request.options, request.devices, request.sysroot)


@_row(
    "gpu_partition",
    "Partitioning",
    "partition",
    _any_set("gpu_partition_compute", "gpu_partition_memory"),
)
def _partition(request: Request) -> Plan:
    from .._partition.planner import plan_partition

    options = {**request.options, "new_driver": request.reboots}
    return plan_partition(options, request.devices, request.sysroot)


@_row(
    *("gpu_access", "Device access", "device_access"),
    _any_set("is_kubernetes_node", "gpu_access_cdi", "gpu_access_users"),
    borrows=("is_kubernetes_node", "gpu_kubernetes_kubeconfig"),
    needs_gpus=False,
    always_observed=True,
)
def _access(request: Request) -> Plan:
    from .._access.planner import plan_access

    return plan_access(request.options, request.sysroot)


@_row("rocm_exporter", "The exporter", "exporter", _wants_exporter, needs_gpus=False)
def _exporter(request: Request) -> Plan:
    from .._exporter.planner import plan_exporter

    return plan_exporter(request.options, request.sysroot)


@_row(
    "gpu_health",
    "The health check",
    "health_check",
    _any_set("gpu_health_enabled"),
    borrows=("gpu_expected_gpus", "is_kubernetes_node"),
    always_reported=True,
)
def _health(request: Request) -> Plan:
    from .._health.planner import plan_health

    return plan_health(request.options, request.devices, request.sysroot)


@_row("gpu_tuning", "Tuning", "tuning", _any_set("gpu_tuning_enabled"), always_reported=True)
def _tuning(request: Request) -> Plan:
    from .._tuning.planner import plan_tuning

    return plan_tuning(request.options, request.devices, request.sysroot)
