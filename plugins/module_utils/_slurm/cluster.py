"""The cluster's slurm.conf, from its variables, its nodes' own lines and the file in use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import GpuError
from . import syntax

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


def plan(
    *,
    controller_hostname: str,
    partitions: Sequence[Mapping[str, Any]],
    settings: Mapping[str, object],
    cgroups: bool,
    fresh_lines: Mapping[str, str],
    current: str,
) -> Plan:
    """A node without a fresh line keeps the one that it has in `current`."""
    wanted = sorted({node for partition in partitions for node in partition["nodes"]})
    kept = records(current, "NodeName")
    known = {**kept, **fresh_lines}
    nodes = {name: known[name] for name in wanted if name in known}
    if not nodes:
        raise GpuError(
            "Slurm cannot start without a compute node. List one in slurm_partitions, and "
            "include it in this run."
        )
    _check_hostnames_differ(nodes)
    identity = {"ClusterName": "cluster", "SlurmctldHost": controller_hostname}
    defaults = {**identity, **_DEFAULTS, **(_CONFINED if cgroups else _UNCONFINED)}
    merged = syntax.merge(defaults, settings, "slurm_settings", ("NodeName", "PartitionName"))
    sections = (
        syntax.HEADER + syntax.lines(merged),
        "".join(f"{line}\n" for line in nodes.values()),
        "".join(f"{line}\n" for line in _partition_lines(partitions, nodes)),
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
    )


def records(slurm_conf: str, key: str) -> dict[str, str]:
    found = (line for line in slurm_conf.splitlines() if line.startswith(f"{key}="))
    return {line.split()[0].partition("=")[2]: line for line in found}


def check_is_ours(slurm_conf: str | None) -> None:
    if slurm_conf and not slurm_conf.startswith(syntax.HEADER):
        raise GpuError(
            f"This role did not write {SLURM_CONF}, and leaves it alone. Move it aside to let the "
            "role take over, or keep your own Slurm and use the role with tasks_from: gres."
        )


def _partition_lines(
    partitions: Sequence[Mapping[str, Any]], nodes: Mapping[str, str]
) -> list[str]:
    names = [partition["name"] for partition in partitions]
    defaults = [partition["name"] for partition in partitions if partition["default"]] or names[:1]
    if len(set(names)) < len(names) or len(defaults) > 1:
        raise GpuError("Give each of slurm_partitions its own name, and make only one the default.")
    lines = []
    for name, partition in zip(names, partitions):
        syntax.check_name(name, "a partition's name")
        own = {
            "PartitionName": name,
            "Nodes": ",".join(sorted(set(partition["nodes"]) & set(nodes))),
            "Default": name in defaults,
        }
        merged = syntax.merge(own, partition["settings"], f"The partition {name}", reserved=own)
        lines.append(syntax.record(merged))
    return lines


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
