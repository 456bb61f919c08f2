#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll
short_description: Take a node as far as a goal of its roll (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the collection's roles. It can change in any release.
options:
  goal:
    description: How far to take it.
    type: str
    choices: [drain, empty, check, return, hold]
    required: true
"""

EXAMPLES = r"""
- name: Let no more work start
  gpufleet.node._roll:
    goal: drain
"""
