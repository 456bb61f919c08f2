"""The roles that change an AMD host: when each is asked for, and with what."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import is_unset, switch
from .._controller.variables import Variables


class Role(NamedTuple):
    title: str
    drift_kind: str  # of the report's finding, where the role has changes to make
    is_asked_for: Callable[[Variables], bool]
    shared_options: Callable[[Variables], dict[str, Any]] = lambda _variables: {}
    always_observed: bool = False  # the summary shows its state even where it is not asked for


def has_cluster(variables: Variables) -> bool:
    return not is_unset(variables["gpu_kubernetes_kubeconfig"])


def plugin_package(variables: Variables) -> object:
    """An explicit null means no package, as empty text does."""
    return variables["gpu_access_device_plugin_package"] or ""


def read_membership(variables: Variables) -> str:
    return switch(variables["is_kubernetes_node"], "is_kubernetes_node")


def expected_gpus(variables: Variables) -> int | None:
    for name in ("gpu_expected_gpus", "gpu_report_expected_gpus"):
        if not is_unset(value := variables[name]):
            if not str(value).strip().isdecimal():
                raise GpuError(f"{name} is {value!r}. Give a whole number, such as 8.")
            return int(value)
    return None


def _any_set(*names: str) -> Callable[[Variables], bool]:
    return lambda variables: not all(is_unset(variables[name]) for name in names)


def removes_rocm(variables: Variables) -> bool:
    return not _keeps_rocm(variables)


def _is_pinned(variables: Variables) -> bool:
    return not is_unset(variables["rocm_version"])


def _keeps_rocm(variables: Variables) -> bool:
    state = variables["rocm_state"]
    return is_unset(state) or str(state).strip().lower() == "present"


def _wants_access(variables: Variables) -> bool:
    users = variables["gpu_access_users"]
    return _any_set("is_kubernetes_node", "gpu_access_cdi")(variables) or not (
        users == [] or is_unset(users)
    )


def _wants_exporter(variables: Variables) -> bool:
    if is_unset(variables["rocm_exporter_enabled"]):
        return _is_pinned(variables) and _keeps_rocm(variables)
    return True


def _access_options(variables: Variables) -> dict[str, Any]:
    return {
        "is_kubernetes_node": variables["is_kubernetes_node"],
        "device_plugin_package": plugin_package(variables),
        "has_cluster": has_cluster(variables),
    }


# In the order in which they are applied: ROCm's driver makes the device nodes.
ROLES = {
    "rocm": Role(
        "ROCm",
        "rocm",
        lambda variables: _is_pinned(variables) or removes_rocm(variables),
        always_observed=True,
    ),
    "gpu_partition": Role(
        "Partitioning", "partition", _any_set("gpu_partition_compute", "gpu_partition_memory")
    ),
    "gpu_access": Role(
        "Device access", "device_access", _wants_access, _access_options, always_observed=True
    ),
    "rocm_exporter": Role("The exporter", "exporter", _wants_exporter),
    "gpu_health": Role(
        "The health check",
        "health_check",
        _any_set("gpu_health_enabled"),
        lambda variables: {"expected_gpus": expected_gpus(variables)},
    ),
}


def options(role: str, variables: Variables) -> dict[str, Any]:
    return {**variables.of_role(role), **ROLES[role].shared_options(variables)}
