#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _outcome
short_description: Print a host's findings, and fail it unless it is as asked (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the collection's roles. It can change in any release.
options:
  steps:
    description: The results of the tasks that ran once for all hosts.
    type: list
    elements: dict
    default: []
  summed_up:
    description: The table has shown why the host is not as asked, so only fail it.
    type: bool
    default: false
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Say how the host stands
  gpufleet.node._outcome:
"""
