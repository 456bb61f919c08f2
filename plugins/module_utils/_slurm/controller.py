"""Work out slurm.conf on the controller, and refuse a change that would cost a job."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._base.values import switch
from .._system.platform import supported_platform
from .._system.slurm import short_hostname
from . import accounting, cluster, host, jobs, node, pools
from .ownership import read_configured


def survey_cluster(params: Mapping[str, Any]) -> Plan:
    """`members` has the state of each host's plan. `cloud` holds until the last machine is gone."""
    planned = _plan(params)
    own_line = cluster.records(planned.content, "NodeName").get(params["controller"], "")
    plan = Plan(
        {
            "content": planned.content,
            "cloud": _has_cloud(params) or os.path.exists(pools.SUSPEND_PROGRAM),
            "gres_lines": pools.gres_conf(pools.read_pools(params["partitions"]), own_line),
        }
    )
    if unknown := planned.unknown_nodes:
        plan.notice(f"Not in slurm.conf until a run reaches them: {', '.join(unknown)}")
    if greedy := cluster.lacking_default_memory(planned.content):
        plan.notice(
            f"Memory is scheduled, so in {', '.join(greedy)} a job without --mem takes all of a "
            "node's, and keeps other jobs off its GPUs. Set DefMemPerCPU in slurm_settings."
        )
    return plan


def _check_agreement(members: Sequence[Mapping[str, Any]]) -> None:
    first = members[0]
    if others := [each["name"] for each in members if each["definition"] != first["definition"]]:
        raise GpuError(
            "slurm_controller, slurm_partitions, slurm_settings, slurm_cgroups or "
            f"slurm_accounting differs between {first['name']} and {', '.join(others)}. Set them "
            "for the whole cluster, and run one cluster at a time."
        )


def _has_cloud(params: Mapping[str, Any]) -> bool:
    return any(partition["cloud"] for partition in params["partitions"])


def _plan(params: Mapping[str, Any]) -> cluster.Plan:
    members, controller = params["members"], params["controller"]
    _check_agreement(members)
    current = read_configured(cluster.SLURM_CONF)
    cluster.check_is_ours(current)
    fresh_lines = {each["name"]: each["node_line"] for each in members if each["node_line"]}
    wish = switch(params["accounting"], "slurm_accounting")
    planned = cluster.plan(
        controller_hostname=short_hostname(),
        partitions=params["partitions"],
        settings=params["settings"],
        cgroups=params["cgroups"],
        fresh_lines=fresh_lines,
        current=current,
        accounting=accounting.is_in_use(current) if wish == "unset" else wish == "on",
        version=host.controller_version(supported_platform()) if _has_cloud(params) else None,
    )
    if planned.content != current and controller not in (each["name"] for each in members):
        raise GpuError(
            f"slurm.conf has to change, but the controller {controller} is not in this run. "
            "Add it to --limit, or put right what made it fail."
        )
    node.check_addresses_resolve(fresh_lines)
    jobs.check_no_jobs_on_removed(planned.removed_nodes, planned.removed_partitions)
    jobs.check_no_jobs_on_reshaped(planned.reshaped_nodes)
    return planned
