#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Work out slurm.conf, on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_cluster
short_description: Plan a cluster's slurm.conf (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(slurm). It can change in any release. It changes nothing.
options:
  controller:
    description: C(slurm_controller), the host on which the module runs.
    type: str
    required: true
  members:
    description: The C(state) that M(gpufleet.node._slurm_host) returned for each host of this run.
    type: list
    elements: dict
    required: true
  partitions:
    description: C(slurm_partitions).
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The partition's name.
        type: str
        required: true
      nodes:
        description: Its nodes.
        type: list
        elements: str
      cloud:
        description: Its nodes on demand.
        type: dict
      default:
        description: Whether it takes the jobs that name no partition.
        type: bool
        default: false
      settings:
        description: More settings for its line.
        type: dict
        default: {}
  settings:
    description: C(slurm_settings).
    type: dict
    default: {}
  accounting:
    description: C(slurm_accounting).
    type: raw
  cgroups:
    description: C(slurm_cgroups).
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Plan slurm.conf
  gpufleet.node._slurm_cluster:
    controller: head
    members: ["{{ survey.member }}"]
    partitions: [{name: compute, nodes: [head]}]
    cgroups: true
"""

RETURN = r"""
content:
  description: What slurm.conf should hold on every host.
  returned: success
  type: str
cloud:
  description: Whether the controller starts machines, or has yet to stop doing so.
  returned: success
  type: bool
gres_lines:
  description: What the controller's gres.conf needs for the nodes on demand.
  returned: success
  type: str
"""

import os
from collections.abc import Sequence
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._base.values import switch
from ..module_utils._slurm import accounting, cluster, host, jobs, node, pools
from ..module_utils._slurm.ownership import read_configured
from ..module_utils._system.platform import supported_platform
from ..module_utils._system.runner import run_module
from ..module_utils._system.slurm import short_hostname


def check_agreement(members: Sequence[dict[str, Any]]) -> None:
    first = members[0]
    if others := [each["name"] for each in members if each["definition"] != first["definition"]]:
        raise GpuError(
            "slurm_controller, slurm_partitions, slurm_settings, slurm_cgroups or "
            f"slurm_accounting differs between {first['name']} and {', '.join(others)}. Set them "
            "for the whole cluster, and run one cluster at a time."
        )


def has_cloud(params: dict[str, Any]) -> bool:
    return any(partition["cloud"] for partition in params["partitions"])


def plan(params: dict[str, Any]) -> cluster.Plan:
    members, controller = params["members"], params["controller"]
    check_agreement(members)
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
        version=host.controller_version(supported_platform()) if has_cloud(params) else None,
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


def work(module: AnsibleModule) -> dict[str, Any]:
    planned = plan(module.params)
    if unknown := planned.unknown_nodes:
        module.warn(f"Not in slurm.conf until a run reaches them: {', '.join(unknown)}")
    if greedy := cluster.lacking_default_memory(planned.content):
        module.warn(
            f"Memory is scheduled, so in {', '.join(greedy)} a job without --mem takes all of a "
            "node's, and keeps other jobs off its GPUs. Set DefMemPerCPU in slurm_settings."
        )
    cloud = has_cloud(module.params) or os.path.exists(pools.SUSPEND_PROGRAM)
    own_line = cluster.records(planned.content, "NodeName").get(module.params["controller"], "")
    gres_conf = pools.gres_conf(pools.read_pools(module.params["partitions"]), own_line)
    return {"content": planned.content, "cloud": cloud, "gres_lines": gres_conf}


def main() -> None:
    run_module(
        {
            "controller": {"type": "str", "required": True},
            "members": {"type": "list", "elements": "dict", "required": True},
            "partitions": {
                "type": "list",
                "elements": "dict",
                "required": True,
                "options": {
                    "name": {"type": "str", "required": True},
                    "nodes": {"type": "list", "elements": "str"},
                    "cloud": {"type": "dict"},
                    "default": {"type": "bool", "default": False},
                    "settings": {"type": "dict", "default": {}},
                },
            },
            "settings": {"type": "dict", "default": {}},
            "accounting": {"type": "raw"},
            "cgroups": {"type": "bool", "required": True},
        },
        work,
    )


if __name__ == "__main__":
    main()
