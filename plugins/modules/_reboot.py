#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _reboot
short_description: Reboot a host that is clear of work (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
options:
  reboot_timeout:
    description: As for M(ansible.builtin.reboot).
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Reboot
  gpufleet.node._reboot:
"""
