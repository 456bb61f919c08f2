#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Verify that a host is part of the cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_ready
short_description: Wait until a host has joined its Slurm cluster (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(slurm). It can change in any release. It changes nothing.
  - A node that has joined but is drained or down gives a warning.
options:
  node:
    description: The host's name in Slurm, if it is a compute node.
    type: str
  timeout:
    description: How many seconds to keep asking.
    type: int
    default: 60
"""

EXAMPLES = r"""
- name: Wait for this node
  gpufleet.node._slurm_ready:
    node: gpu1
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.readiness import wait_until_joined
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    if warning := wait_until_joined(module.params["node"], module.params["timeout"]):
        module.warn(warning)
    return {}


def main() -> None:
    run_module({"node": {"type": "str"}, "timeout": {"type": "int", "default": 60}}, work)


if __name__ == "__main__":
    main()
