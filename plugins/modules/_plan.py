#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _plan
short_description: Plan a host, or verify its last plan (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the collection's roles. It can change in any release.
  - Register it as C(__gpu_host). It keeps a refusal or a failure there, and does not fail.
options:
  scope:
    description: The role to plan for, or V(site). Without one, the last plan is verified.
    type: str
  in_batch:
    description: The host's batch begins, so its node is taken over from C(__gpu_preflight).
    type: bool
  failure:
    description: The result of the task that failed while the last plan was applied.
    type: dict
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Plan ROCm
  gpufleet.node._plan:
    scope: rocm
  register: __gpu_host
"""

RETURN = r"""
pending:
  description: The roles to apply. C(steps) has, by role, the private steps of its plan.
  returned: always
  type: list
  elements: str
next_step:
  description: The tasks of the role C(gpu_maintenance) to run next, if any. They read
    C(scheduler).
  returned: always
  type: str
record:
  description: All that the summary needs, as JSON. C(outcome) is also there on its own.
  returned: always
  type: str
"""
