"""A partition's `cloud`: nodes that exist only while jobs need them, as slurm.conf has them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.values import count, words
from . import syntax

RESUME_PROGRAM = "/usr/local/sbin/gpufleet-slurm-resume"
SUSPEND_PROGRAM = "/usr/local/sbin/gpufleet-slurm-suspend"
PROGRAMS = {
    "ResumeProgram": RESUME_PROGRAM,
    "SuspendProgram": SUSPEND_PROGRAM,
    "ResumeFailProgram": SUSPEND_PROGRAM,
}
PARTITION_DEFAULTS = {"SuspendTime": 300, "ResumeTimeout": 600, "SuspendTimeout": 120}
ON_DEMAND = "# on demand"

_MOST_NODES = 10_000


class Pool(NamedTuple):
    partition: str
    prefix: str
    size: int
    cpus: int
    memory_mib: int
    gpus: int
    gpu_type: str
    node_settings: Mapping[str, object]
    environment: Mapping[str, str]

    @property
    def names(self) -> list[str]:
        return [f"{self.prefix}-{number}" for number in range(1, self.size + 1)]

    @property
    def gres(self) -> str | None:
        return ":".join(filter(None, ("gpu", self.gpu_type, str(self.gpus)))) if self.gpus else None

    def lines(self) -> dict[str, str]:
        own = {"State": "CLOUD", "CPUs": self.cpus, "RealMemory": self.memory_mib}
        reserved = (*own, "Gres", "NodeName", "NodeAddr", "NodeHostname")
        what = f"node_settings of the partition {self.partition}"
        merged = syntax.merge({**own, "Gres": self.gres}, self.node_settings, what, reserved)
        return {name: f"NodeName={name} {syntax.record(merged)}" for name in self.names}


def read_pools(partitions: Sequence[Mapping[str, Any]]) -> list[Pool]:
    for partition in partitions:
        if partition.get("nodes") is None and not partition.get("cloud"):
            raise GpuError(f"The partition {partition['name']} needs nodes, or cloud, or both.")
    pools = [_pool(each["name"], each["cloud"]) for each in partitions if each.get("cloud")]
    hosts = {node for partition in partitions for node in partition.get("nodes") or ()}
    uses = Counter([*hosts, *(name for pool in pools for name in pool.names)])
    if twins := [name for name, times in uses.items() if times > 1]:
        raise GpuError(f"Two nodes would be called {twins[0]}. Set name_prefix in their cloud.")
    return pools


def gres_conf(pools: Sequence[Pool], controller_line: str) -> str:
    """The controller's. Without files there, slurmctld expects no GPU and rejects the new node.

    It only counts them: each node has a gres.conf with its real ones.
    """
    lines = []
    for pool in pools:
        if pool.gres:
            kind = f" Type={pool.gpu_type}" if pool.gpu_type else ""
            lines.append(
                f"NodeName={pool.prefix}-[1-{pool.size}] Name=gpu{kind} "
                f"File=/dev/gpu[0-{pool.gpus - 1}] {ON_DEMAND}\n"
            )
    if lines and syntax.field(controller_line, "Gres"):
        raise GpuError(
            "slurmctld would take the controller's own GPUs for those of the nodes on demand. "
            "Take the controller out of slurm_partitions, or choose a controller without GPUs."
        )
    return "".join(lines)


def with_power_saving(
    settings: Mapping[str, object], hosts: Iterable[str], version: tuple[int, int] | None
) -> dict[str, object]:
    """Our words join the user's in each list. The version is unknown until Slurm is installed."""
    lists = {
        "SuspendExcNodes": sorted(hosts),
        # A node that was drained or stopped answering is a new machine the next time.
        "SlurmctldParameters": ["idle_on_node_suspend"],
        "PrivateData": [],
    }
    merged = {**settings, **PROGRAMS}
    if version and version < (23, 2):
        lists["PrivateData"].append("cloud")  # which, despite the key, shows those nodes
    if version and version < (23, 11):
        lists["SlurmctldParameters"].append("cloud_reg_addrs")
        # Only the controller knows the addresses, so nodes cannot pass its messages on.
        merged = syntax.merge({"TreeWidth": 65533}, merged, "slurm_settings")
    spelling = {key.lower(): key for key in merged}
    for name, ours in lists.items():
        key = spelling.get(name.lower(), name)
        given = merged.get(key)
        theirs = given if isinstance(given, list) else [given] * (given is not None)
        # Ours last: in SuspendExcNodes, a count applies to all names before it.
        if value := [*theirs, *(word for word in ours if word not in words(theirs))]:
            merged[key] = value
    return merged


def _pool(partition: str, cloud: Mapping[str, Any]) -> Pool:
    def number(key: str, least: int, most: int) -> int:
        return count(cloud.get(key), f"{key} of the partition {partition}", least, most)

    prefix = str(cloud.get("name_prefix") or partition.replace("_", "-")).strip()
    if not re.fullmatch("[A-Za-z][A-Za-z0-9-]{0,56}", prefix):
        raise GpuError(
            f"The nodes of {partition} would be called {prefix}-1, which is no host name. Set "
            "name_prefix in its cloud: a letter, then letters, digits and hyphens."
        )
    gpus, kind = number("gpus", 0, 1024), str(cloud.get("gpu_type") or "").strip().lower()
    if kind and not (gpus and re.fullmatch("[a-z][a-z0-9_]*", kind)):
        raise GpuError(
            f"gpu_type of the partition {partition} is {kind!r}. Give a type such as mi300x, "
            "and their number in gpus."
        )
    return Pool(
        partition,
        prefix,
        size=number("max_nodes", 1, _MOST_NODES),
        cpus=number("cpus", 1, 65533),
        memory_mib=number("memory_mib", 1, 2**32),
        gpus=gpus,
        gpu_type=kind,
        node_settings=cloud.get("node_settings") or {},
        environment=_environment(partition, cloud.get("environment") or {}),
    )


def _environment(partition: str, given: Mapping[str, object]) -> dict[str, str]:
    for name, value in given.items():
        is_text = isinstance(value, (str, int)) and not isinstance(value, bool)
        if not (re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and is_text):
            raise GpuError(
                f"The environment of the partition {partition} has {name}: {value!r}. Give names "
                "of letters, digits and underscores, and put each value in quotes."
            )
    return {name: str(value) for name, value in given.items()}
