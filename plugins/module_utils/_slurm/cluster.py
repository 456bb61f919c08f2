"""The cluster's slurm.conf, from its variables, its nodes' own lines and the file in use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._system.slurm import check_name
from . import pools, syntax

SLURM_CONF = "/etc/slurm/slurm.conf"

_DEFAULTS = {
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
    "SlurmctldPidFile": "/run/slurmctld.pid",
    "SlurmdPidFile": "/run/slurmd.pid",
    "SlurmctldLogFile": "/var/log/slurm/slurmctld.log",
    "SlurmdLogFile": "/var/log/slurm/slurmd.log",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core",
    "ReturnToService": 1,
    "GresTypes": "gpu",
}
_CONFINED = {"ProctrackType": "proctrack/cgroup", "TaskPlugin": "task/cgroup,task/affinity"}
_UNCONFINED = {"ProctrackType": "proctrack/linuxproc", "TaskPlugin": "task/none"}


class Plan(NamedTuple):
    content: str
    unknown_nodes: list[str]  # in a partition, but never yet reached
    removed_nodes: list[str]
    removed_partitions: list[str]
    reshaped_nodes: list[str]  # on demand, and declared as another kind of machine


def plan(
    *,
    controller_hostname: str,
    partitions: Sequence[Mapping[str, Any]],
    settings: Mapping[str, object],
    cgroups: bool,
    fresh_lines: Mapping[str, str],
    current: str,
    accounting: bool = False,
    version: tuple[int, int] | None = None,
) -> Plan:
    """A node without a fresh line keeps the one that it has in `current`."""
    on_demand = {pool.partition: pool.lines() for pool in pools.read_pools(partitions)}
    cloud_lines = {name: line for lines in on_demand.values() for name, line in lines.items()}
    wanted = sorted({node for partition in partitions for node in partition.get("nodes") or ()})
    kept = records(current, "NodeName")
    known = {**kept, **fresh_lines}
    hosts = {name: known[name] for name in wanted if name in known}
    nodes = {**hosts, **cloud_lines}
    if not nodes:
        raise GpuError(
            "Slurm cannot start without a compute node. List one in slurm_partitions, and "
            "include it in this run."
        )
    _check_hostnames_differ(nodes)
    identity = {"ClusterName": "cluster", "SlurmctldHost": controller_hostname}
    defaults = {**identity, **_DEFAULTS, **(_CONFINED if cgroups else _UNCONFINED)}
    reserved = ["NodeName", "PartitionName"]
    if accounting:
        defaults.update(_accounting(syntax.merge(identity, settings, "slurm_settings")))
        reserved.append("AccountingStorageType")
    if on_demand:
        reserved += pools.PROGRAMS
    merged = syntax.merge(defaults, settings, "slurm_settings", reserved)
    if on_demand:
        merged = pools.with_power_saving(merged, hosts, version)
    sections = (
        syntax.HEADER + syntax.lines(merged),
        "".join(f"{line}\n" for line in nodes.values()),
        "".join(f"{line}\n" for line in _partition_lines(partitions, hosts, on_demand)),
    )
    content = "\n".join(sections)
    _check_name_is_kept(current, content)
    return Plan(
        content,
        unknown_nodes=sorted(set(wanted) - set(nodes)),
        removed_nodes=sorted(set(kept) - set(nodes)),
        removed_partitions=sorted(
            set(records(current, "PartitionName")) - set(records(content, "PartitionName"))
        ),
        reshaped_nodes=[
            name
            for name, line in cloud_lines.items()
            if _shape(kept.get(name, line)) != _shape(line)
        ],
    )


def records(slurm_conf: str, key: str) -> dict[str, str]:
    found = (line for line in slurm_conf.splitlines() if line.startswith(f"{key}="))
    return {line.split()[0].partition("=")[2]: line for line in found}


def lacking_default_memory(slurm_conf: str) -> list[str]:
    """The partitions that schedule memory, and give all of it to a job that names no amount."""
    settings = slurm_conf.partition("\nNodeName=")[0]

    def lacks(line: str) -> bool:
        text = f"{line}\n{settings}"  # The partition's own come first.
        scheduled = "memory" in (syntax.field(text, "SelectTypeParameters") or "").lower()
        return scheduled and not syntax.field(text, "DefMemPer(?:CPU|GPU|Node)")

    return [name for name, line in records(slurm_conf, "PartitionName").items() if lacks(line)]


def check_is_ours(slurm_conf: str | None) -> None:
    if slurm_conf and not slurm_conf.startswith(syntax.HEADER):
        raise GpuError(
            f"This role did not write {SLURM_CONF}, and leaves it alone. Move it aside to let the "
            "role take over, or keep your own Slurm and use the role with tasks_from: gres."
        )


def _accounting(settings: Mapping[str, object]) -> dict[str, str]:
    # sacct calls slurmdbd from any host, at the address in name(address) if there is one.
    controller = syntax.field(syntax.lines(settings), "SlurmctldHost") or "localhost"
    return {
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": controller.rstrip(")").rpartition("(")[2],
        "AccountingStorageTRES": "gres/gpu",
    }


def _partition_lines(
    partitions: Sequence[Mapping[str, Any]],
    hosts: Mapping[str, str],
    on_demand: Mapping[str, Mapping[str, str]],
) -> list[str]:
    names = [partition["name"] for partition in partitions]
    defaults = [partition["name"] for partition in partitions if partition["default"]] or names[:1]
    if len(set(names)) < len(names) or len(defaults) > 1:
        raise GpuError("Give each of slurm_partitions its own name, and make only one the default.")
    lines = []
    for name, partition in zip(names, partitions):
        check_name(name, "a partition's name")
        nodes = [*sorted(set(partition.get("nodes") or ()) & set(hosts)), *on_demand.get(name, ())]
        own = {"PartitionName": name, "Nodes": ",".join(nodes), "Default": name in defaults}
        usual = {**own, **(pools.PARTITION_DEFAULTS if name in on_demand else {})}
        merged = syntax.merge(usual, partition["settings"], f"The partition {name}", reserved=own)
        lines.append(syntax.record(merged))
    return lines


def _shape(line: str) -> list[str | None]:
    return [syntax.field(line, key) for key in ("CPUs", "RealMemory", "Gres")]


def _check_hostnames_differ(nodes: Mapping[str, str]) -> None:
    hostnames = {name: syntax.field(line, "NodeHostname") or name for name, line in nodes.items()}
    uses = Counter(hostnames.values())
    if twins := [name for name, hostname in hostnames.items() if uses[hostname] > 1]:
        raise GpuError(
            f"{', '.join(twins)} do not each have a host name of their own, by which slurmd finds "
            "its line. Rename the machines."
        )


def _check_name_is_kept(current: str, content: str) -> None:
    old, new = (syntax.field(text, "ClusterName") for text in (current, content))
    if old and old != new:
        raise GpuError(
            f"The cluster is called {old}, and slurmctld will not load its saved jobs as {new}. "
            f"Keep ClusterName: {old} in slurm_settings. To start afresh, stop slurmctld, then "
            f"empty its StateSaveLocation and remove {SLURM_CONF} there."
        )
