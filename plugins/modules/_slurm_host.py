#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at one host of a Slurm cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_host
short_description: Survey a host of a Slurm cluster (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(slurm). It can change in any release. It changes nothing.
options:
  name:
    description: The host's name in the inventory, which is also its name in Slurm.
    type: str
    required: true
  controller:
    description: Whether the host runs slurmctld.
    type: bool
    required: true
  gpu:
    description: C(ansible_facts.gpu), if the host runs slurmd.
    type: dict
  cgroups:
    description: C(slurm_cgroups).
    type: bool
    required: true
  accounting:
    description: C(slurm_accounting).
    type: raw
  cgroup_settings:
    description: C(slurm_cgroup_settings).
    type: dict
    default: {}
  node_settings:
    description: C(slurm_node_settings).
    type: dict
    default: {}
  definition:
    description: A digest of the variables on which all hosts must agree.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Look at a login host
  gpufleet.node._slurm_host:
    name: login
    controller: false
    cgroups: true
    definition: 5d41402a
"""

RETURN = r"""
plan:
  description: Its C(state) is what the cluster's plan needs, and its C(steps) are for the role.
  returned: success
  type: dict
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.planner import plan_member
from ..module_utils._system.converge import accepted
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    return {"plan": asdict(accepted(plan_member(module.params)))}


def main() -> None:
    run_module(
        {
            "name": {"type": "str", "required": True},
            "controller": {"type": "bool", "required": True},
            "gpu": {"type": "dict"},
            "cgroups": {"type": "bool", "required": True},
            "accounting": {"type": "raw"},
            "cgroup_settings": {"type": "dict", "default": {}},
            "node_settings": {"type": "dict", "default": {}},
            "definition": {"type": "str", "required": True},
        },
        work,
    )


if __name__ == "__main__":
    main()
