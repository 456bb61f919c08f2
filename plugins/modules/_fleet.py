#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _fleet
short_description: Take a step of a playbook on the controller (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
extends_documentation_fragment: gpufleet.node._internal
"""

EXAMPLES = r"""
- name: Show the fleet
  gpufleet.node._fleet:
    step: summary
  run_once: true
"""
