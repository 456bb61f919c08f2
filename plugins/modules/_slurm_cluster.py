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
    description: What M(gpufleet.node._slurm_host) returned as C(member) for each host of this run.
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
        required: true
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
"""

from collections.abc import Sequence
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._files import read_file
from ..module_utils._slurm import cluster, jobs, node


def check_agreement(members: Sequence[dict[str, Any]]) -> None:
    first = members[0]
    if others := [each["name"] for each in members if each["definition"] != first["definition"]]:
        raise GpuError(
            "slurm_controller, slurm_partitions, slurm_settings or slurm_cgroups differs between "
            f"{first['name']} and {', '.join(others)}. Set them for the whole cluster, and run "
            "one cluster at a time."
        )


def plan(params: dict[str, Any]) -> cluster.Plan:
    members, controller = params["members"], params["controller"]
    check_agreement(members)
    current = read_file(cluster.SLURM_CONF) or ""
    cluster.check_is_ours(current)
    fresh_lines = {each["name"]: each["node_line"] for each in members if each["node_line"]}
    planned = cluster.plan(
        controller_hostname=node.short_hostname(),
        partitions=params["partitions"],
        settings=params["settings"],
        cgroups=params["cgroups"],
        fresh_lines=fresh_lines,
        current=current,
    )
    if planned.content != current and controller not in (each["name"] for each in members):
        raise GpuError(
            f"slurm.conf has to change, but the controller {controller} is not in this run. "
            "Add it to --limit, or put right what made it fail."
        )
    node.check_addresses_resolve(fresh_lines)
    jobs.check_no_jobs_on_removed(planned.removed_nodes, planned.removed_partitions)
    return planned


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "controller": {"type": "str", "required": True},
            "members": {"type": "list", "elements": "dict", "required": True},
            "partitions": {
                "type": "list",
                "elements": "dict",
                "required": True,
                "options": {
                    "name": {"type": "str", "required": True},
                    "nodes": {"type": "list", "elements": "str", "required": True},
                    "default": {"type": "bool", "default": False},
                    "settings": {"type": "dict", "default": {}},
                },
            },
            "settings": {"type": "dict", "default": {}},
            "cgroups": {"type": "bool", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        planned = plan(module.params)
    except GpuError as error:
        module.fail_json(msg=str(error))
    if planned.unknown_nodes:
        module.warn(
            f"Not in slurm.conf until a run reaches them: {', '.join(planned.unknown_nodes)}"
        )
    module.exit_json(changed=False, content=planned.content)


if __name__ == "__main__":
    main()
