#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The work of the role shared_storage."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _shared_storage
short_description: Export or mount a cluster's shared folders (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(shared_storage). It can change in any release.
options:
  name:
    description: The host's name in the inventory.
    type: str
    required: true
  shares:
    description: C(shared_storage_shares).
    type: list
    elements: dict
    required: true
  networks:
    description: C(shared_storage_networks).
    type: raw
  step:
    description: What to do. Without it, the module only plans and refuses.
    type: str
    choices: [unmount, export, mount]
  addresses:
    description: The C(addresses) in the C(state) of each host's plan, by host.
    type: dict
  members:
    description: The hosts that may keep their access although they gave no address. Unset, all may.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Mount /home
  gpufleet.node._shared_storage:
    name: login
    shares: [{path: /home, exported_by: controller}]
    step: mount
"""

RETURN = r"""
plan:
  description: The C(state), C(changes) and C(findings) of the host as it is left.
  returned: success
  type: dict
"""

from dataclasses import asdict
from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._storage.planner import STEPS, apply_storage, check_served, plan_storage
from ..module_utils._system.converge import accepted, converge
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    options = module.params
    plan = plan_storage(options)
    if not options["step"]:
        return {"plan": asdict(accepted(plan))}
    result = converge(plan, partial(apply_storage, options), check=module.check_mode)
    if options["step"] == "mount" and not module.check_mode:
        check_served(options)
    findings = [*map(asdict, plan.findings), *result["plan"]["findings"]]
    for message in dict.fromkeys(finding["message"] for finding in findings):
        module.warn(message)
    return result


def main() -> None:
    run_module(
        {
            "name": {"type": "str", "required": True},
            "shares": {"type": "list", "elements": "dict", "required": True},
            "networks": {"type": "raw"},
            "step": {"type": "str", "choices": list(STEPS)},
            "addresses": {"type": "dict"},
            "members": {"type": "list", "elements": "str"},
        },
        work,
    )


if __name__ == "__main__":
    main()
