# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Options that the rocm role's modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  settings:
    description: The variables of the role C(gpufleet.node.rocm), without their prefix.
    type: dict
    required: true
  credentials:
    description: The C(user:password@) part of the mirror's URL.
    type: str
  devices:
    description: C(ansible_facts.gpu.devices).
    type: list
    elements: dict
    default: []
attributes:
  check_mode:
    description: Tells what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows what changes, without credentials.
    support: full
notes:
  - Internal to the role C(gpufleet.node.rocm). It can change in any release.
"""
