#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at a node's GPUs before its gres.conf changes."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_gres
short_description: Plan a node's gres.conf (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(slurm). It can change in any release. It changes nothing.
  - Fails if a device file is missing, or if the GPUs change while jobs run on the node.
options:
  gpu:
    description: C(ansible_facts.gpu).
    type: dict
    required: true
  path:
    description: Where gres.conf is.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Plan gres.conf
  gpufleet.node._slurm_gres:
    gpu: "{{ ansible_facts.gpu }}"
    path: /etc/slurm/gres.conf
"""

RETURN = r"""
plan:
  description: C(state.gres) is the value of C(Gres=), and C(steps.gres_conf) the file's text.
  returned: success
  type: dict
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.planner import plan_gres
from ..module_utils._system.converge import accepted
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    return {"plan": asdict(accepted(plan_gres(module.params["gpu"], None, module.params["path"])))}


def main() -> None:
    run_module(
        {
            "gpu": {"type": "dict", "required": True},
            "path": {"type": "path", "required": True},
        },
        work,
    )


if __name__ == "__main__":
    main()
