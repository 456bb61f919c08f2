"""A host's settings for being drained, checked before anything changes."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._acceptance.settings import parse_burn_in, parse_timeout
from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import choice, duration, is_off, is_unset, switch, text, words
from ...module_utils._health.settings import parse_ignore
from .._controller.variables import Variables
from .._kubernetes.eviction import Rules
from .profile import expected_gpus, has_cluster, is_asked_for, read_membership, sysroot

ROLE = "gpu_maintenance"
VITAL_ROLES = ("rocm", "gpu_partition")  # Half done, these leave a node unfit for work.

# AMD's two hold /dev/kfd. The device plugin advertises the GPUs that it found at its start.
_SERVICES = ("gpuagent", "amd-metrics-exporter", "amd-k8s-device-plugin")


@dataclass(frozen=True)
class Cluster:
    kubeconfig: str
    context: str | None
    node_name: str | None


@dataclass(frozen=True)
class Gate:
    """What the GPUs must pass."""

    sysroot: str
    expected_gpus: int
    ignore: list[str]


@dataclass(frozen=True)
class Settings:
    drain: str | None
    cluster: Cluster | None
    membership: str  # is_kubernetes_node: on, off or unset
    slurm_node: str | None
    rules: Rules
    timeout: int
    services: list[str]
    note: str
    gate: Gate
    acceptance: bool
    acceptance_user: str | None
    acceptance_timeout: int
    burn_in: int  # seconds
    results_dir: str
    rocm_state: str
    allows_busy_gpu: bool
    vital_roles: list[str]  # that the variables ask for, whatever the tags

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Settings:
        cluster = raw["cluster"] and Cluster(**raw["cluster"])
        parts = {"cluster": cluster, "rules": Rules(*raw["rules"]), "gate": Gate(**raw["gate"])}
        return cls(**{**raw, **parts})


def read_settings(variables: Variables) -> Settings:
    drain, given = _scheduler(variables["gpu_drain"]), variables.of_role(ROLE)
    if drain == "kubernetes" and not has_cluster(variables):
        raise GpuError("gpu_drain is kubernetes. Set gpu_kubernetes_kubeconfig too.")

    def is_on(name: str) -> bool:
        return switch(given[name], f"{ROLE}_{name}") == "on"

    burn_in, results_dir = read_burn_in(variables)
    return Settings(
        drain,
        read_cluster(variables),
        read_membership(variables),
        text(given["slurm_node"]),
        Rules(is_on("force"), is_on("delete_emptydir_data"), is_on("evict_jobs"), f"{ROLE}_"),
        duration(given["timeout"], f"{ROLE}_timeout"),
        _units(given["services"]),
        text(given["reason"]) or "",
        read_gate(variables),
        is_on("acceptance") or (bool(burn_in) and is_unset(given["acceptance"])),
        text(variables["gpu_acceptance_user"]),
        parse_timeout(variables["gpu_acceptance_timeout"]),
        burn_in,
        results_dir,
        str(variables["rocm_state"]).strip().lower(),
        switch(variables["rocm_allow_busy_gpu"], "rocm_allow_busy_gpu") == "on",
        [role for role in VITAL_ROLES if is_asked_for(role, variables)],
    )


def read_burn_in(variables: Variables) -> tuple[int, str]:
    """Its seconds, and the folder for its results."""
    folder = os.path.expanduser(text(variables["gpu_acceptance_dir"]) or "gpu-burn-in")
    return parse_burn_in(variables["gpu_acceptance_burn_in"]), os.path.abspath(folder)


def read_cluster(variables: Variables) -> Cluster | None:
    if not has_cluster(variables):
        return None
    return Cluster(
        str(variables["gpu_kubernetes_kubeconfig"]).strip(),
        text(variables["gpu_kubernetes_context"]),
        text(variables["gpu_kubernetes_node_name"]),
    )


def read_gate(variables: Variables) -> Gate:
    ignore = parse_ignore(variables["gpu_health_ignore"], "gpu_health_ignore")
    return Gate(sysroot(variables), expected_gpus(variables), list(ignore))


def may_reboot(variables: Variables) -> bool:
    """For a repair, a reboot is always due."""
    return read_reboot(variables) != "false"


def read_reboot(variables: Variables) -> str:
    given = variables[f"{ROLE}_reboot"]
    with suppress(GpuError):
        return "true" if switch(given, "") == "on" else "false"
    return choice(given, f"{ROLE}_reboot", ("true", "false", "always"))


def without_gpus(settings: Settings) -> Settings:
    """For a host without AMD's. It may be a login node, so its scheduler is looked for."""
    gate = replace(settings.gate, expected_gpus=0)
    return replace(settings, drain=None, gate=gate, acceptance=False, vital_roles=[])


def _scheduler(value: object) -> str | None:
    return (
        None
        if is_unset(value) or is_off(value)
        else choice(value, "gpu_drain", ("kubernetes", "slurm"))
    )


def _units(value: object) -> list[str]:
    names = words(value)
    if not all(re.fullmatch(r"\w[\w@:.-]*", name, re.ASCII) for name in names):
        raise GpuError(
            f"gpu_maintenance_services is {value!r}. Give a list of systemd services, such as rdc."
        )
    return sorted({f"{name.removesuffix('.service')}.service" for name in (*_SERVICES, *names)})
