#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _tags
short_description: Say which roles the run's tags select (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to C(site.yml) and the role C(gpu_report). It can change in any release.
  - Runs on the controller, and fails on a tag that no task of the run has.
options:
  scope:
    description: The playbook or role that asks.
    type: str
    required: true
    choices: [site, gpu_report]
"""

EXAMPLES = r"""
- name: See which roles the tags select
  gpufleet.node._tags:
    scope: site
  tags: always
"""

RETURN = r"""
selected:
  description: The roles to plan.
  returned: always
  type: list
  elements: str
left_out:
  description: The other roles.
  returned: success
  type: list
  elements: str
"""
