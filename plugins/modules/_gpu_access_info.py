#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The gpu_access role's look at a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_access_info
short_description: Compare a host's udev rules, groups and device plugin with the wish (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(gpufleet.node.gpu_access). It can change in any release.
options:
  kubernetes:
    description: The state of C(is_kubernetes_node).
    type: str
    choices: ["on", "off", unset]
    required: true
  rules_mode:
    description: The mode of the rule files.
    type: raw
    default: "0544"
  users:
    description: Who needs the GPU on a host that is not a Kubernetes node.
    type: list
    elements: str
    default: []
  plugin_package:
    description: The device plugin's package. Empty means none.
    type: str
    default: ""
  has_cluster:
    description: Whether a DaemonSet can stand in for the package.
    type: bool
    default: false
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Look at a Kubernetes node
  gpufleet.node._gpu_access_info:
    kubernetes: "on"
"""

RETURN = r"""
drift:
  description: Every step that the host needs, in words.
  returned: success
  type: list
  elements: str
write:
  description: The rule files that have drifted. C(remove) lists those that must go.
  returned: success
  type: list
  elements: dict
wrong_nodes:
  description: Device nodes that are closed and should be open, or the other way round.
  returned: success
  type: list
  elements: str
joins:
  description: Each user and group that they lack. C(missing_groups) must be created first.
  returned: success
  type: list
  elements: dict
plugin:
  description: V(installed), V(offered), V(not offered), V(unknown) or V(not wanted).
  returned: success
  type: str
attention:
  description: What the operator should know.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._access import rules_mode, survey_plugin, survey_rules, survey_users
from ..module_utils._errors import GpuError
from ..module_utils._platform import supported_platform


def survey(params: dict[str, Any]) -> dict[str, Any]:
    kubernetes, package = params["kubernetes"], params["plugin_package"].strip()
    rules, attention = survey_rules(kubernetes, rules_mode(params["rules_mode"]))
    users = survey_users([] if kubernetes == "on" else params["users"])
    manager, plugin = None, "not wanted"
    if kubernetes == "on" and package:
        manager = supported_platform().manager
        plugin = survey_plugin(package, manager)
    if kubernetes == "on" and plugin not in ("installed", "offered") and not params["has_cluster"]:
        cause = f"the host's package index lacks {package}" if package else "no package is named"
        attention.append(
            f"No device plugin: {cause}. Set gpu_kubernetes_kubeconfig to run it as a DaemonSet."
        )
    drift = [
        *(f"write {file['path']}" for file in rules["write"]),
        *(f"remove {path}" for path in rules["remove"]),
        *(f"reset the mode of {path}" for path in rules["wrong_nodes"] if rules["udev_runs"]),
        *(f"add {join['user']} to {join['group']}" for join in users["joins"]),
        *([f"install {package}"] if plugin == "offered" else []),
    ]
    state = {"manager": manager, "plugin": plugin, "drift": drift, "attention": attention}
    return {**rules, **users, **state}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "kubernetes": {"type": "str", "choices": ["on", "off", "unset"], "required": True},
            "rules_mode": {"type": "raw", "default": "0544"},
            "users": {"type": "list", "elements": "str", "default": []},
            "plugin_package": {"type": "str", "default": ""},
            "has_cluster": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        state = survey(module.params)
    except (GpuError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, **state)


if __name__ == "__main__":
    main()
