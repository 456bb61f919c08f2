#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Which ROCm a host has, and how that differs from a pin."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rocm_info
short_description: Read which ROCm is installed, and what a pin would change
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Without options it says what is installed, on any Linux.
  - With the options of M(gpufleet.node.rocm_release) it also says what that would change or refuse.
  - It loads no package index and contacts no mirror. A refusal is a finding, not a failure.
extends_documentation_fragment:
  - gpufleet.node._rocm
  - gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Read the installed release
  gpufleet.node.rocm_info:
  register: rocm

- name: See whether a move to 7.2.4 would disturb jobs
  gpufleet.node.rocm_info:
    version: "7.2.4"
  register: move
  failed_when: move.changes | selectattr('disruptive') | length > 0
"""

RETURN = r"""
version:
  description: The release in use, that of C(/opt/rocm), else the distribution's, else null.
  returned: success
  type: str
  sample: 6.4.3
versions:
  description: Every release of which a package is installed, the oldest first.
  returned: success
  type: list
  elements: str
wanted:
  description: O(version) as it was understood, or null.
  returned: success
  type: str
reboot_required:
  description: Whether a new driver waits for a reboot.
  returned: success
  type: bool
changes:
  description: What would change, each with C(action), C(subject) and C(disruptive).
  returned: success
  type: list
  elements: dict
findings:
  description: What a change would not resolve, each with C(kind), C(message) and a C(level) of
    V(notice), V(drift) or V(refusal).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._rocm.catalog.options import ARGUMENT_SPEC, HOST_SPEC, read_arguments
from ..module_utils._rocm.planner import plan_rocm
from ..module_utils._system.runner import run_module


def describe(module: AnsibleModule) -> dict[str, Any]:
    plan = plan_rocm(*read_arguments(module)).as_dict()
    return {**plan["state"], "changes": plan["changes"], "findings": plan["findings"]}


def main() -> None:
    run_module({**ARGUMENT_SPEC, **HOST_SPEC}, describe)


if __name__ == "__main__":
    main()
