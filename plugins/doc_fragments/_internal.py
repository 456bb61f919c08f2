# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The options that every internal module takes."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  step:
    description: What to do.
    type: str
    required: true
  given:
    description: What that step needs.
    type: dict
    default: {}
  secret:
    description: What it needs that no log may show.
    type: str
"""
