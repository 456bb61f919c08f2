"""A host's settings for being drained, checked before anything changes."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._core.errors import GpuError
from ...module_utils._core.settings import is_unset, switch, words
from .profile import expected_gpus, has_cluster
from .variables import Variables

# AMD's two hold /dev/kfd. The device plugin advertises the GPUs that it found at its start.
_SERVICES = ("gpuagent", "amd-metrics-exporter", "amd-k8s-device-plugin")
_SWITCHES = ("force", "delete_emptydir_data", "acceptance")


def read_maintenance(variables: Variables, *, partitions: bool) -> dict[str, Any] | None:
    """Without gpu_drain, a host that is repartitioned must still tell its scheduler."""
    drain = _scheduler(variables["gpu_drain"])
    if not (drain or partitions):
        return None
    if drain == "kubernetes" and not has_cluster(variables):
        raise GpuError("gpu_drain is kubernetes. Set gpu_kubernetes_kubeconfig too.")
    given = variables.of_role("gpu_maintenance")
    is_node = switch(variables["is_kubernetes_node"], "is_kubernetes_node") == "on"
    cluster = {
        name: _text(variables[f"gpu_kubernetes_{name}"])
        for name in ("kubeconfig", "context", "node_name")
    }
    in_cluster = drain == "kubernetes" or (is_node and has_cluster(variables))
    return {
        "drain": drain,
        "cluster": cluster if in_cluster else None,
        "timeout": _seconds(given["timeout"]),
        "services": _units(given["services"]),
        "expected_gpus": expected_gpus(variables),
        **{name: switch(given[name], f"gpu_maintenance_{name}") == "on" for name in _SWITCHES},
        "survey": {
            "drain": drain,
            "partitions": partitions,
            "slurm_node": _text(given["slurm_node"]),
            "gres_file": variables["slurm_gres_file"],
            "has_controller": not is_unset(variables["slurm_controller"]),
        },
    }


def _text(value: object) -> str | None:
    return None if is_unset(value) else str(value).strip()


def _scheduler(value: object) -> str | None:
    word = str(value).strip().lower()
    if word in ("kubernetes", "slurm"):
        return word
    if is_unset(value) or word in ("false", "no", "off"):
        return None
    raise GpuError(f"gpu_drain is {value!r}. Set it to kubernetes or slurm, or leave it unset.")


def _seconds(value: object) -> int:
    if not str(value).strip().isdecimal():
        raise GpuError(f"gpu_maintenance_timeout is {value!r}. Give seconds, such as 1800.")
    return int(str(value))


def _units(value: object) -> list[str]:
    names = words(value)
    if not all(re.fullmatch(r"\w[\w@:.-]*", name, re.ASCII) for name in names):
        raise GpuError(
            f"gpu_maintenance_services is {value!r}. Give a list of systemd services, such as rdc."
        )
    return sorted({f"{name.removesuffix('.service')}.service" for name in (*_SERVICES, *names)})
