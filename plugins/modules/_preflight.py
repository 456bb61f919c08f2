#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _preflight
short_description: Check the fleet's settings and clusters, and size its batches (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to C(site.yml). It can change in any release.
  - Runs once, on the controller, after every host is planned.
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Check the fleet
  gpufleet.node._preflight:
  run_once: true
"""

RETURN = r"""
hosts:
  description: The pattern of the hosts to change. C(serial) has the sizes of their batches.
  returned: always
  type: str
nodes:
  description: For each host that a roll concerns, its node, what runs there and who has drained it.
  returned: always
  type: dict
refused:
  description: For each host that it refuses, the causes and remedies.
  returned: always
  type: dict
"""
