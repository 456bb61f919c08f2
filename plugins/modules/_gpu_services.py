#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Stop and start the daemons that hold the GPUs."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_services
short_description: Keep services stopped while a node is drained (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(gpufleet.node.gpu_maintenance). It can change in any release.
options:
  pause:
    description: The units to stop, where they run. Unset, all that it has stopped start again.
    type: list
    elements: str
attributes:
  check_mode:
    description: Returns the units.
    support: full
"""

EXAMPLES = r"""
- name: Stop AMD's agent
  gpufleet.node._gpu_services:
    pause: [gpuagent.service]
"""

RETURN = r"""
units:
  description: Those that it stopped or started.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.runner import run_module
from ..module_utils._maintenance.services import pause, unpause


def work(module: AnsibleModule) -> dict[str, Any]:
    asked, check = module.params["pause"], module.check_mode
    units = unpause(check=check) if asked is None else pause(asked, check=check)
    return {"changed": bool(units), "units": units}


def main() -> None:
    run_module({"pause": {"type": "list", "elements": "str"}}, work)


if __name__ == "__main__":
    main()
