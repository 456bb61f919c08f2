#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _guarded
short_description: Run a module once its node is clear of work (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the collection's roles. It can change in any release.
"""

EXAMPLES = r"""
- name: Change ROCm, which this action guards
  gpufleet.node.rocm_release:
    version: 6.4.3
"""
