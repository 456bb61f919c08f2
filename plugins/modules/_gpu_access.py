#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The work of the role gpu_access."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_access
short_description: Converge a host's udev rules, groups, device plugin and CDI file (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpufleet.node.gpu_access). It can change in any release.
  - Plans again after a change, and fails unless the host is as asked.
options:
  is_kubernetes_node:
    description: The value of C(is_kubernetes_node).
    type: raw
  rules_mode:
    description: The value of C(gpu_access_rules_mode).
    type: raw
  users:
    description: The value of C(gpu_access_users).
    type: raw
  device_plugin_package:
    description: The value of C(gpu_access_device_plugin_package).
    type: raw
  cdi:
    description: The value of C(gpu_access_cdi).
    type: raw
  sysroot:
    description: The folder that holds C(sys/).
    type: path
    default: /
  has_cluster:
    description: Whether a DaemonSet can stand in for the package.
    type: bool
    default: false
attributes:
  check_mode:
    description: Returns the plan.
    support: full
  diff_mode:
    description: Lists the changes, and shows the text of each file.
    support: full
"""

EXAMPLES = r"""
- name: Open the GPUs to pods
  gpufleet.node._gpu_access:
    is_kubernetes_node: true
"""

RETURN = r"""
plan:
  description: The C(state), C(changes) and C(findings) of the host as it is left.
  returned: success
  type: dict
"""

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._access.apply import apply_access, plan_with_index
from ..module_utils._access.planner import plan_access
from ..module_utils._maintenance.guard import changing
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import run_module


@changing()
def work(module: AnsibleModule) -> dict[str, Any]:
    plan = (plan_access if module.check_mode else plan_with_index)(module.params)
    return converge(plan, partial(apply_access, module.params), check=module.check_mode)


def main() -> None:
    variables = ("is_kubernetes_node", "rules_mode", "users", "device_plugin_package", "cdi")
    options = {
        **{name: {"type": "raw"} for name in variables},
        "sysroot": {"type": "path", "default": "/"},
        "has_cluster": {"type": "bool", "default": False},
    }
    run_module(options, work)


if __name__ == "__main__":
    main()
