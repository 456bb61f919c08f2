"""What several roles read from a host's variables."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.values import count, is_unset, switch, text
from ...module_utils._host.roles import ROLES
from ...module_utils._maintenance.record import JOBS
from .._controller.variables import Variables


def has_cluster(variables: Variables) -> bool:
    return not is_unset(variables["gpu_kubernetes_kubeconfig"])


def read_membership(variables: Variables) -> str:
    return switch(variables["is_kubernetes_node"], "is_kubernetes_node")


def expected_gpus(variables: Variables) -> int:
    return count(variables["gpu_expected_gpus"], "gpu_expected_gpus")


def sysroot(variables: Variables) -> str:
    return text(variables["gpu_sysroot"]) or "/"


def is_asked_for(role: str, variables: Variables) -> bool:
    return ROLES[role].is_asked_for(variables.__getitem__)


def options(role: str, variables: Variables) -> dict[str, Any]:
    """For its planner."""
    return {**variables.of_role(role), **{name: variables[name] for name in ROLES[role].borrows}}


def step_of(role: str) -> str:
    """The step that takes it. After one of its own, the GPUs are detected anew."""
    return role if role in ("rocm", "gpu_partition", *JOBS) else "others"


def take_secret(options: dict[str, Any]) -> str | None:
    """The mirror's URL may hold a password, so it travels apart."""
    return text(options.pop("mirror", None))
