#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Carry out any role's plan. The action plugin of this name clears the way first."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _apply
short_description: Plan a role, apply that and verify it (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
extends_documentation_fragment: gpufleet.node._internal
"""

EXAMPLES = r"""
- name: Move ROCm to the pin
  gpufleet.node._apply:
    step: rocm
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.roles import ROLES, Request
from ..module_utils._maintenance import guard
from ..module_utils._rocm.catalog.options import hide_credentials
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import INTERNAL_SPEC, run_module


def work(module: AnsibleModule) -> Mapping[str, Any]:
    role, check = module.params["step"], module.check_mode
    request = Request(**module.params["given"])
    if role == "rocm":
        from ..module_utils._rocm.converge import release

        options = {**request.options, "mirror": hide_credentials(module, "secret")}
        return release(options, request.devices, request.sysroot, check=check)
    with guard.changing():
        if role == "gpu_partition":
            from ..module_utils._partition.planner import converge_partition

            return converge_partition(request.options, request.sysroot, check=check)
        return converge(lambda: ROLES[role].plan(request), check=check, guard=guard.refuse_if_busy)


def main() -> None:
    run_module(INTERNAL_SPEC, work)


if __name__ == "__main__":
    main()
